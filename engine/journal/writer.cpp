#include "journal/writer.hpp"

namespace fanwire::journal {

Writer::Writer(detail::AppendPoint& point, Progress& progress, SharedMark& written,
               Preparer& preparer, Segment& first, Sequence next_sequence,
               std::uint64_t bytes_before) noexcept
    : point_(point),
      progress_(progress),
      written_(written),
      preparer_(preparer),
      last_time_(point.time) {
  start(first, next_sequence, bytes_before);
  end_burst();
}

void Writer::start(Segment& segment, Sequence first_sequence, std::uint64_t bytes_before) noexcept {
  segment.start(first_sequence, bytes_before, last_time_);
  // order(commit): the end mark's commit publishes it to followers.
  progress_.newest_segment.store(segment.number(), std::memory_order_release);
  segment_ = &segment;
  first_sequence_ = first_sequence;
  point_.burst = point_.next = segment.data() + first_record_offset;
  point_.limit = limit();
  point_.index = 0;
}

TimeNs Writer::last_time() const noexcept {
  TimeNs time = last_time_;
  for (const std::byte* at = point_.burst; at < point_.next; at += Record::at(at).stride()) {
    if (Record::at(at).kind() == RecordKind::message) time = Record::at(at).time;
  }
  return time;
}

Status Writer::roll(TimeNs last_time) noexcept {
  last_time_ = last_time;
  Segment& full = *segment_;
  const Status status = preparer_.await_next(full);
  if (status != Status::ok) return status;
  const std::uint32_t end = offset();
  start(*full.next, next_sequence(), full.header().bytes_until(end));
  full.write_end_mark(end, first_sequence_, point_.time);
  preparer_.replenish();
  return Status::ok;
}

void Writer::append(const Control& record) noexcept {
  // Spaced out to a cache line's end, so that messages that fill one line do not straddle two.
  const auto spacing = static_cast<std::uint32_t>(-(offset() + record.stride()) % 64);
  record.write(point_.next, point_.index, point_.time,
               point_.next == point_.burst ? Record::committed : 0, spacing);
  point_.next += record.stride() + spacing;
}

}  // namespace fanwire::journal
