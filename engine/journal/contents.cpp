#include "journal/contents.hpp"

#include "base/error.hpp"

namespace fanwire::journal {

Contents::Contents(SegmentCache& segments) : checkpoint(segments.directory()), segments_(segments) {
  const Directory& directory = segments.directory();
  if (auto loaded = checkpoint.load(keys)) {
    summary = std::move(*loaded);
    had_checkpoint = true;
  } else if (const auto numbers = directory.segments(); !numbers.empty()) {
    summary.mark.place = place_at(numbers.front() - 1, 0);
  }
  resumed_at = summary.mark.place;
  refresh();
  // Past a checkpoint, a bad record is a tail that was never flushed. Without one it may be
  // anywhere.
  if (!had_checkpoint && stop == Summary::Stop::damage) {
    base::fail("{} is damaged at byte {}, and the stream's checkpoint is damaged or missing too",
               directory.path_of(Directory::segment_name(segment_of(summary.mark.place))),
               offset_of(summary.mark.place));
  }
}

bool Contents::refresh() {
  stop = summary.advance(segments_, std::numeric_limits<Place>::max(), &keys);
  const auto numbers = segments_.directory().segments();
  oldest_segment_ = numbers.empty() ? 1 : numbers.front();
  return oldest_segment_ <= std::max<SegmentNumber>(segment_of(summary.mark.place), 1);
}

void Contents::report(Progress& progress) const {
  // Relaxed: the store of the tail publishes both.
  progress.oldest_segment.store(oldest_segment_, std::memory_order_relaxed);
  progress.newest_segment.store(segment_of(summary.mark.place), std::memory_order_relaxed);
  progress.tail.store(summary.mark);
}

Range Contents::range() const {
  const SegmentNumber newest = segment_of(summary.mark.place);
  const auto last = segments_.find(newest);
  auto segment = segments_.find_first(oldest_segment_, newest);
  if (!segment || !last) return {};
  Range range{.bytes = last->bytes_until(offset_of(summary.mark.place)) -
                       segment->header().bytes_before};
  if (segment->first_sequence() >= summary.mark.sequence) return range;
  range.first_seq = segment->first_sequence();
  range.last_seq = summary.mark.sequence - 1;
  range.last_time = summary.time;
  for (; segment; segment = segments_.find_first(segment->number() + 1, newest)) {
    for (std::uint32_t offset = first_record_offset;
         examine(segment->bytes(), offset) == Found::record;) {
      const Record& record = segment->record(offset);
      if (record.kind() == RecordKind::end) break;
      if (record.kind() == RecordKind::message) {
        range.first_time = record.time;
        return range;
      }
      offset += record.stride();
    }
  }
  return range;
}

}  // namespace fanwire::journal
