#include "journal/contents.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "journal/scan.hpp"

namespace fanwire::journal {

Sequence earliest_sequence(SegmentCache& segments, SegmentNumber oldest, Mark tail) {
  for (SegmentNumber number = oldest; number <= segment_of(tail.place); ++number) {
    if (const auto header = segments.header(number)) return header->first_sequence;
    if (!segments.directory().has_segment(number)) continue;  // Retention has just removed it.
    if (number == 1) return 1;
    base::fail(
        "{} is damaged, so the journal's start is unknown: give a sequence, or remove the file",
        segments.directory().path_of(Directory::segment_name(number)));
  }
  return tail.sequence;
}

Contents::Contents(SegmentCache& segments) : checkpoint(segments.directory()), segments_(segments) {
  const Directory& directory = segments.directory();
  directory.check_segment_versions();
  while (!load()) {
  }
  // Past a checkpoint, a bad record is a tail that was never flushed. Without one it may be
  // anywhere.
  const auto stops_short = [&] {
    const SegmentNumber next = segment_of(summary.mark.place) + 1;
    return summary.mark.sequence < checkpoint.promised() || torn() ||
           !stranded_segments().empty() ||
           (directory.has_segment(next) && !Segment::open(directory, next));
  };
  if (!had_checkpoint && stops_short()) {
    base::fail(
        "the journal is damaged after sequence {} ({}, byte {}), and its file 'checkpoint' or "
        "'keys' is damaged or missing too",
        summary.mark.sequence - 1,
        directory.path_of(Directory::segment_name(segment_of(summary.mark.place))),
        offset_of(summary.mark.place));
  }
}

bool Contents::load() {
  const Directory& directory = segments_.directory();
  summary = {};
  had_checkpoint = false;
  if (auto loaded = checkpoint.load(keys)) {
    summary = std::move(*loaded);
    had_checkpoint = true;
  } else if (const auto numbers = directory.segments(); !numbers.empty()) {
    summary.mark.place = place_at(numbers.front() - 1, 0);
  }
  // Removed segments may have held forks, so without a checkpoint no older position may pass.
  const SegmentNumber unknown = had_checkpoint ? 0 : segment_of(summary.mark.place);
  if (summary.epochs.empty()) summary.epochs = checkpoint.replica_epochs();
  if (summary.epochs.empty()) summary.add_epoch({directory.stream_id() + unknown, 1});
  resumed_at = summary.mark.place;
  // Held, as the summary would pass over a missing segment, and so over its keys and notes.
  const auto first = segments_.find(segment_of(resumed_at));
  if (!first && checkpoint.replaced()) return false;
  return refresh() || !checkpoint.replaced();
}

bool Contents::torn() const {
  if (stop != Summary::Stop::open_end) return stop == Summary::Stop::damage;
  // A batch that was never committed starts with a head. A page that never reached the disk has
  // none.
  const auto segment = segments_.find(segment_of(summary.mark.place));
  const std::uint32_t offset = offset_of(summary.mark.place);
  if (!segment) return false;
  const std::size_t end = segments_.directory().end_of_content(segment->number());
  return find_record_after(segment->bytes(), offset, end + sizeof(Record)) &&
         segment->record(offset).load_head() == 0;
}

std::vector<SegmentNumber> Contents::stranded_segments() const {
  const Directory& directory = segments_.directory();
  std::vector<SegmentNumber> numbers = directory.segments();
  std::erase_if(numbers, [&](SegmentNumber number) {
    return number <= segment_of(summary.mark.place) ||
           directory.end_of_content(number) <= first_record_offset;
  });
  return numbers;
}

std::optional<std::uint64_t> Contents::cut_off() const {
  std::vector<SegmentNumber> numbers = stranded_segments();
  if (numbers.empty() && !torn()) return std::nullopt;
  const Place tear = summary.mark.place;
  numbers.insert(numbers.begin(), segment_of(tear));
  Sequence next = summary.mark.sequence;
  for (const SegmentNumber number : numbers) {
    const auto segment = segments_.find(number);
    if (!segment) continue;
    const auto on_record = [&](const Record& record, std::uint32_t offset) {
      next =
          std::max(next, segment->sequence_at(offset) + (Record::is_message(record.head) ? 1 : 0));
      return true;
    };
    scan(*segment, number == segment_of(tear) ? offset_of(tear) : first_record_offset,
         static_cast<std::uint32_t>(segments_.directory().end_of_content(number)), on_record,
         [](std::uint32_t) {});
  }
  return next - summary.mark.sequence;
}

void Contents::flush_since(Place from) const {
  const Directory& directory = segments_.directory();
  for (SegmentNumber number = segment_of(from); number <= segment_of(summary.mark.place);
       ++number) {
    if (const base::Fd file = directory.open_file(Directory::segment_name(number), O_RDONLY)) {
      directory.flush(file);
    }
  }
  directory.flush(directory.fd());
}

bool Contents::refresh() {
  stop = summary.advance(segments_, std::numeric_limits<Place>::max(), &keys);
  const auto numbers = segments_.directory().segments();
  const SegmentNumber first = numbers.empty() ? 1 : numbers.front();
  const SegmentNumber last = segment_of(summary.mark.place);
  // Those after the last are no part of the journal, and a new engine replaces them.
  oldest_segment_ = std::min(first, last + 1);
  return first <= std::max<SegmentNumber>(last, 1);
}

void Contents::report(Progress& progress) const {
  // Relaxed: the store of the tail publishes both.
  progress.oldest_segment.store(oldest_segment_, std::memory_order_relaxed);
  progress.newest_segment.store(segment_of(summary.mark.place), std::memory_order_relaxed);
  progress.had_keyless = summary.had_keyless;
  progress.leapt_to = summary.leapt_to;
  progress.tail.store(summary.mark);
}

Range Contents::range() const {
  const SegmentNumber newest = segment_of(summary.mark.place);
  const auto last = segments_.find(newest);
  const Sequence first = earliest_sequence(segments_, oldest_segment_, summary.mark);
  if (summary.mark.sequence == 1) return {.epochs = summary.epochs};
  Range range{first, summary.mark.sequence - 1, 0, summary.time, 0, summary.epochs};
  auto segment = segments_.find_first(oldest_segment_, newest);
  if (segment) {
    const std::uint64_t end =
        last ? last->header().bytes_until(offset_of(summary.mark.place)) : bytes_at_most();
    range.bytes = end - std::min(end, segment->header().bytes_before);
  }
  // The first time that damage has left.
  range.first_time = range.last_time;
  bool found = false;
  for (; segment && !found; segment = segments_.find_first(segment->number() + 1, newest)) {
    const auto on_record = [&](const Record& record, std::uint32_t) {
      found = Record::is_message(record.head);
      if (found) range.first_time = record.time;
      return !found;
    };
    scan(*segment, first_record_offset, segments_.end_of(*segment, summary.mark.place), on_record,
         [](std::uint32_t) {});
  }
  return range;
}

std::uint64_t Contents::bytes_at_most() const {
  const std::vector<SegmentNumber> numbers = segments_.directory().segments();
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    if (const auto segment = segments_.find(*number))
      return segment->header().bytes_until(segment->size());
  }
  return 0;
}

}  // namespace fanwire::journal
