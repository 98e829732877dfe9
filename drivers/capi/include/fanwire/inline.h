/* The fastest ways to poll and publish from C. Their code runs in the caller, so it knows the
 * journal's records, and needs GCC or Clang. A binding for another language needs only fanwire.h.
 */
#ifndef FANWIRE_INLINE_H
#define FANWIRE_INLINE_H

#include <fanwire/fanwire.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): C has no namespaces. */

/* ---- Polling without a call for each message ---- */

/* Messages in order, each of which is for every one of `tags`. Neither count is 0. */
typedef struct fanwire_run {
  size_t count;
  const uint64_t* tags;
  size_t tag_count;
  /* For fanwire_run_message. */
  const char* records;
  const uint32_t* offsets;
  uint64_t base_sequence;
  const void* key_table;
} fanwire_run;

typedef void fanwire_on_run(void* context, const fanwire_run* run);

/* Like fanwire_poll, but `on_event` is required. */
fanwire_status fanwire_poll_runs(fanwire_poller* poller, fanwire_on_run* on_run,
                                 fanwire_on_event* on_event, void* context, size_t* calls);

/* The start of a journal's record. It changes only with the library's soname. */
typedef struct __attribute__((may_alias)) fanwire_record {
  uint32_t head;
  fanwire_key_id key_id;
  uint32_t index;
  uint32_t checksum;
  int64_t time;
} fanwire_record;
#define FANWIRE_RECORD_SIZE_MASK 0x1FFFFFU

static inline fanwire_message fanwire_run_message(const fanwire_run* run, size_t index,
                                                  uint64_t tag) {
  const char* const start = run->records + run->offsets[index];
  /* NOLINTNEXTLINE(bugprone-casting-through-void): records are aligned. */
  const fanwire_record* const record = (const fanwire_record*)(const void*)start;
  const fanwire_message message = {
      run->base_sequence + record->index,
      record->time,
      {start + sizeof *record, record->head & FANWIRE_RECORD_SIZE_MASK},
      tag,
      record->key_id,
      run->key_table};
  return message;
}

/* Calls `on_message` for each message and tag. Name a function here, and it is inlined. */
static inline __attribute__((always_inline)) void fanwire_run_each(const fanwire_run* run,
                                                                   fanwire_on_message* on_message,
                                                                   void* context) {
  const fanwire_run local = *run;
  if (local.count == 1) {
    fanwire_message message = fanwire_run_message(&local, 0, 0);
    for (size_t tag = 0; tag < local.tag_count; ++tag) {
      message.tag = local.tags[tag];
      on_message(context, &message);
    }
    return;
  }
  for (size_t at = 0; at < local.tag_count; ++at) {
    const uint64_t tag = local.tags[at];
    for (size_t index = 0; index < local.count; ++index) {
      const fanwire_message message = fanwire_run_message(&local, index, tag);
      on_message(context, &message);
    }
  }
}

/* ---- Writing in the journal itself ---- */

/* Messages with one time and one delivery. Keep it in a local variable, and it stays in registers.
 * From its beginning to its end, make no other call on the stream. The members are private. */
typedef struct fanwire_batch {
  fanwire_stream* stream;
  char* next;
  char* limit;
  int64_t time;
  uint32_t index;
  uint32_t key_count;
  uint32_t committed; /* Readers stop at a burst's first record, which lacks this bit. */
} fanwire_batch;

/* Writes a payload. `space` is aligned to 8 bytes, and holds zeros. */
typedef void fanwire_fill(void* context, void* space, size_t size);

/* For the inline functions below. */
fanwire_status fanwire_batch_open(fanwire_batch* batch, fanwire_stream* stream, int64_t time);
fanwire_status fanwire_batch_make_room(fanwire_batch* batch, fanwire_key_id key, size_t size);
void fanwire_batch_close(fanwire_stream* stream, char* next, uint32_t index, uint32_t committed);
uint32_t fanwire_batch_checksum(uint32_t crc, const char* data, size_t size);
#define FANWIRE_RECORD_COMMITTED 0x80000000U
#define FANWIRE_PAYLOAD_MAX 0x100000U

static inline uint64_t fanwire_batch_checksum_word(uint64_t crc, uint64_t word) {
  __asm__("crc32q %1, %0" : "+r"(crc) : "r"(word));
  return crc;
}

/* A `time` of 0 is now. If it fails, the batch takes nothing, and need not be ended. */
static inline __attribute__((always_inline)) fanwire_status fanwire_batch_begin(
    fanwire_batch* batch, fanwire_stream* stream, int64_t time) {
  fanwire_batch opened;
  const fanwire_status status = fanwire_batch_open(&opened, stream, time);
  /* One by one: a wider load would wait for the library's stores to reach the cache. */
  const volatile fanwire_batch* const from = &opened;
  const fanwire_batch copy = {from->stream, from->next,      from->limit,    from->time,
                              from->index,  from->key_count, from->committed};
  *batch = copy;
  return status;
}

/* Has `fill` write a message of `size` bytes. Name a function here, and it is inlined; with a
 * constant size too, this is the fastest way to publish. After a refusal the batch can go on. */
static inline __attribute__((always_inline)) fanwire_status fanwire_batch_claim(
    fanwire_batch* batch, fanwire_key_id key, size_t size, fanwire_fill* fill, void* context) {
  const size_t padded = (size + 7) / 8 * 8;
  if (__builtin_expect(size > FANWIRE_PAYLOAD_MAX || key >= batch->key_count ||
                           sizeof(fanwire_record) + padded > (size_t)(batch->limit - batch->next),
                       0)) {
    fanwire_batch moved = *batch;
    const fanwire_status status = fanwire_batch_make_room(&moved, key, size);
    *batch = moved;
    if (status != FANWIRE_OK) return status;
  }
  /* NOLINTNEXTLINE(bugprone-casting-through-void): records are aligned. */
  fanwire_record* const record = (fanwire_record*)(void*)batch->next;
  char* const payload = batch->next + sizeof *record;
  fill(context, payload, size);

  const uint64_t key_and_head = (uint64_t)key << 32 | FANWIRE_RECORD_COMMITTED | size;
  uint64_t crc = fanwire_batch_checksum_word(0xFFFFFFFFU, (uint64_t)batch->time);
  crc = fanwire_batch_checksum_word(crc, key_and_head);
  __asm__("crc32l %1, %k0" : "+r"(crc) : "r"(batch->index));
  if (padded > 256) {
    crc = fanwire_batch_checksum((uint32_t)crc, payload, padded);
  } else {
    for (size_t at = 0; at != padded; at += 8) {
      uint64_t word = 0;
      memcpy(&word, payload + at, sizeof word);
      crc = fanwire_batch_checksum_word(crc, word);
    }
  }
  record->key_id = key;
  record->index = batch->index++;
  record->checksum = ~(uint32_t)crc;
  record->time = batch->time;
  __atomic_store_n(&record->head, (uint32_t)size | batch->committed, __ATOMIC_RELAXED);
  __asm__ volatile("prefetchw 4096(%0)" : : "r"(record)); /* Journal pages are always cold. */
  batch->next = payload + padded;
  batch->committed = FANWIRE_RECORD_COMMITTED;
  return FANWIRE_OK;
}

/* Delivers its messages. It then takes no more. */
static inline __attribute__((always_inline)) void fanwire_batch_end(fanwire_batch* batch) {
  fanwire_batch_close(batch->stream, batch->next, batch->index, batch->committed);
  batch->stream = NULL; /* NOLINT(modernize-use-nullptr): this is C. */
  batch->key_count = 0;
}

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
