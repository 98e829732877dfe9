// The journal's record, as docs/journal.md gives it. Inline, so that it is built in registers.
#pragma once

#include <nmmintrin.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "fanwire/types.hpp"

namespace fanwire::detail {

enum class RecordKind : std::uint32_t {
  message = 0,
  end = 1,
  key = 2,
  gap = 3,
  source = 4,
  note = 5,
  epoch = 6,
  run = 7,
};

struct [[gnu::may_alias]] Record {
  static constexpr std::uint32_t length_mask = (1U << 21) - 1;
  static constexpr unsigned spacing_shift = 21;  // Spare 8-byte words after a control record.
  static constexpr unsigned kind_shift = 24;
  static constexpr std::uint32_t committed = 1U << 31;

  std::uint32_t head;  // Payload length, spacing, kind and the committed bit.
  std::uint32_t key;
  std::uint32_t index;  // Messages before this record in its segment.
  std::uint32_t crc;
  TimeNs time;

  [[nodiscard]] static constexpr std::uint32_t head_for(RecordKind kind, std::size_t length) {
    return committed | static_cast<std::uint32_t>(kind) << kind_shift |
           static_cast<std::uint32_t>(length);
  }
  [[nodiscard]] static constexpr bool is_message(std::uint32_t head) {
    return (head & ~length_mask) == committed;
  }
  [[nodiscard]] static constexpr std::size_t stride_for(std::size_t length) {
    return (sizeof(Record) + length + 7) & ~std::size_t{7};
  }
  /// The same for a message's head, in fewer steps: a walk of the records waits for each.
  [[nodiscard]] static constexpr std::size_t message_stride(std::uint32_t head) {
    return (head + std::uint32_t{sizeof(Record) + 7}) & (~committed & ~7U);
  }
  /// The address after a message. All but two steps are taken before its head has arrived.
  [[nodiscard, gnu::always_inline]] static std::uintptr_t after_message(
      std::uintptr_t address, std::uint32_t head) noexcept {
    address += sizeof(Record) + 7 - std::uintptr_t{committed};
    asm("" : "+r"(address));
    return (address + head) & ~std::uintptr_t{7};
  }
  [[nodiscard]] static const Record& at(const std::byte* address) noexcept {
    return *reinterpret_cast<const Record*>(address);
  }

  [[nodiscard]] std::uint32_t load_head() const noexcept {
    // order(commit): pairs with commit_record, so a committed burst is seen whole.
    return __atomic_load_n(&head, __ATOMIC_ACQUIRE);
  }
  [[nodiscard]] std::size_t length() const noexcept { return head & length_mask; }
  [[nodiscard]] std::uint32_t stride() const noexcept {
    return static_cast<std::uint32_t>(stride_for(length())) + (head >> spacing_shift & 7) * 8;
  }
  [[nodiscard]] RecordKind kind() const noexcept {
    return static_cast<RecordKind>((head & ~committed) >> kind_shift);
  }
  [[nodiscard]] Bytes payload() const noexcept {
    return {reinterpret_cast<const std::byte*>(this) + sizeof(Record), length()};
  }
};
static_assert(sizeof(Record) == 24 && payload_bytes_max <= Record::length_mask);

/// Continues a CRC32C with the widest instructions that the CPU has.
std::uint32_t crc32c_wide(std::uint32_t crc, const std::byte* data, std::size_t size) noexcept;

/// The same, while it copies a payload to where zeros pad it to whole words.
std::uint32_t crc32c_wide_copy(std::uint32_t crc, std::byte* payload, Bytes from) noexcept;

// A record's checksum is the CRC32C of its time, head, key, index and padded payload, in that
// order.

[[nodiscard, gnu::always_inline]] inline std::uint64_t crc_of_header(std::uint32_t head,
                                                                     std::uint32_t key,
                                                                     std::uint32_t index,
                                                                     TimeNs time) noexcept {
  const std::uint64_t crc = _mm_crc32_u64(_mm_crc32_u64(~0U, static_cast<std::uint64_t>(time)),
                                          std::uint64_t{key} << 32 | head);
  return _mm_crc32_u32(static_cast<std::uint32_t>(crc), index);
}

[[nodiscard, gnu::always_inline]] inline std::uint64_t load_word(const std::byte* from) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return word;
}

/// Completes the checksum.
[[nodiscard, gnu::always_inline]] inline std::uint32_t crc_with_payload(
    std::uint64_t crc, const std::byte* payload, std::size_t length) noexcept {
  const std::size_t words = (length + 7) / 8;
  if (words > 32) return ~crc32c_wide(static_cast<std::uint32_t>(crc), payload, words * 8);
  const auto add_word = [&](std::size_t i) {
    crc = _mm_crc32_u64(crc, load_word(payload + i * 8));
  };
  if (__builtin_constant_p(words) != 0) {  // NOLINT(bugprone-branch-clone)
    // With no loop, what was just stored is taken from registers: a load could wait for the store.
#pragma GCC unroll 32
    for (std::size_t i = 0; i < words; ++i) add_word(i);
  } else {
    for (std::size_t i = 0; i < words; ++i) add_word(i);
  }
  return ~static_cast<std::uint32_t>(crc);
}

/// Copies a payload into a record, and completes the checksum. That is of the copy, even if another
/// process changes `from` meanwhile.
[[nodiscard, gnu::always_inline]] inline std::uint32_t crc_with_copy(std::uint64_t crc,
                                                                     std::byte* payload,
                                                                     Bytes from) noexcept {
  constexpr std::size_t short_bytes_max = 48;
  constexpr std::size_t by_words_bytes_max = 384;
  const std::size_t size = from.size();
  // Each word is summed from its register, as a load would wait for a wide copy's stores.
  const auto copy_word = [&](std::size_t i) __attribute__((always_inline)) {
    const std::uint64_t word = load_word(from.data() + 8 * i);
    std::memcpy(payload + 8 * i, &word, sizeof(word));
    return crc = _mm_crc32_u64(crc, word);
  };
  const std::size_t whole_words = (size - 1) / 8;
  if (size > 8 && size <= short_bytes_max) {
    // Market data's sizes come in no order, so a loop would mispredict its end. Every size takes
    // the same steps instead: the spare ones copy a word again, and their checksum is not used.
    std::array<std::uint64_t, short_bytes_max / 8> crc_after;
#pragma GCC unroll 8
    for (std::size_t i = 0; i + 1 < crc_after.size(); ++i)
      crc_after[i + 1] = copy_word(std::min(i, whole_words - 1));
    crc = crc_after[whole_words];
  } else if (size >= 8 && size <= by_words_bytes_max) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < whole_words; ++i) copy_word(i);
  } else if (size > by_words_bytes_max) {
    return ~crc32c_wide_copy(static_cast<std::uint32_t>(crc), payload, from);
  } else {
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < size; ++i) word |= std::to_integer<std::uint64_t>(from[i]) << 8 * i;
    if (size == 0) return ~static_cast<std::uint32_t>(crc);
    std::memcpy(payload, &word, sizeof(word));
    return ~static_cast<std::uint32_t>(_mm_crc32_u64(crc, word));
  }
  const std::uint64_t last = load_word(from.data() + size - 8) >> (0 - size) % 8 * 8;
  std::memcpy(payload + 8 * whole_words, &last, sizeof(last));
  return ~static_cast<std::uint32_t>(_mm_crc32_u64(crc, last));
}

/// Writes a record's header. `hide` is Record::committed for the first record of a burst: readers
/// stop there, so one later store shows them the whole burst.
[[gnu::always_inline]] inline void write_header(std::byte* address, const Record& header,
                                                std::uint32_t hide) noexcept {
  auto* record = reinterpret_cast<Record*>(address);
  record->key = header.key;
  record->index = header.index;
  record->crc = header.crc;
  record->time = header.time;
  // Relaxed: no reader passes the burst's first record before commit_record.
  __atomic_store_n(&record->head, header.head ^ hide, __ATOMIC_RELAXED);
}

inline void commit_record(std::byte* address) noexcept {
  auto* record = reinterpret_cast<Record*>(address);
  // order(commit): publishes this record and all that were sealed after it.
  __atomic_store_n(&record->head, record->head | Record::committed, __ATOMIC_RELEASE);
}

/// Where the next record goes. The journal's writer owns it, and an open Batch works on a copy.
struct AppendPoint {
  std::byte* burst = nullptr;  // The first record that is not yet committed.
  std::byte* next = nullptr;
  std::byte* limit = nullptr;  // A record that would pass this takes the slow path.
  std::uint32_t index = 0;
  std::uint32_t key_count = 0;
  TimeNs time = 0;
};

/// Asks for a cache line in order to write it. CPUs that lack the instruction ignore it.
inline void prefetch_for_write(const void* address) noexcept {
  asm volatile("prefetchw (%0)" : : "r"(address));
}

}  // namespace fanwire::detail
