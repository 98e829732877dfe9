// The library's half of fanwire_batch. The header's inline half appends the records.
#include "capi/stream_handle.hpp"

using namespace fanwire;
using namespace fanwire::capi;

static_assert(FANWIRE_RECORD_COMMITTED == detail::Record::committed &&
              FANWIRE_PAYLOAD_MAX == payload_bytes_max &&
              offsetof(fanwire_record, checksum) == offsetof(detail::Record, crc));

/// Moves a Batch's place to a fanwire_batch, and back.
struct fanwire::detail::InlineBatch {
  [[gnu::always_inline]] static fanwire_batch lend(fanwire_stream& stream) noexcept {
    const Batch& batch = stream.lent;
    return {&stream,
            reinterpret_cast<char*>(batch.next_),
            reinterpret_cast<char*>(batch.limit_),
            batch.time_,
            batch.index_,
            batch.key_count_,
            batch.hide_ ^ Record::committed};
  }

  [[gnu::always_inline]] static void take_back(Batch& batch, char* next, std::uint32_t index,
                                               std::uint32_t committed) noexcept {
    batch.next_ = reinterpret_cast<std::byte*>(next);
    batch.index_ = index;
    batch.hide_ = committed ^ Record::committed;
  }

  static void refuse_if_open(const Stream& stream) {
    // Relaxed: only this thread writes it.
    if (stream.batch_open_.load(std::memory_order_relaxed)) Stream::refuse_second_batch();
  }

  /// A follower holds the next record's line. It can come over while the caller is returned to.
  static void ask_for_next_line(const Stream& stream) noexcept {
    prefetch_for_write(stream.point_.next);
  }

  static Status make_room(Batch& batch, KeyId key, std::size_t size) noexcept {
    batch.save();
    return batch.load(batch.stream_.make_room(key, size));
  }
};

using detail::InlineBatch;

fanwire_status fanwire_batch_open(fanwire_batch* batch, fanwire_stream* stream, int64_t time) {
  *batch = {};
  return guarded([&] {
    fanwire_stream& target = own(stream, "the stream");
    InlineBatch::refuse_if_open(target.stream);  // Before the open one is constructed over.
    InlineBatch::ask_for_next_line(target.stream);
    new (&target.lent) Batch(target.batch_at(time));
    *batch = InlineBatch::lend(target);
  });
}

fanwire_status fanwire_batch_make_room(fanwire_batch* batch, fanwire_key_id key, size_t size) {
  return guarded([&] {
    if (batch->stream == nullptr) throw BadArgument("the batch is not open");
    fanwire_stream& target = own(batch->stream, "the batch");
    InlineBatch::take_back(target.lent, batch->next, batch->index, batch->committed);
    const Status status = InlineBatch::make_room(target.lent, KeyId{key}, size);
    *batch = InlineBatch::lend(target);
    return to_c(status);
  });
}

void fanwire_batch_close(fanwire_stream* stream, char* next, uint32_t index, uint32_t committed) {
  if (!is_own(stream)) return;
  InlineBatch::take_back(stream->lent, next, index, committed);
  stream->lent.~Batch();
}

uint32_t fanwire_batch_checksum(uint32_t crc, const char* data, size_t size) {
  return detail::crc32c_wide(crc, reinterpret_cast<const std::byte*>(data), size);
}
