#include "journal/seek.hpp"

#include "journal/index_reader.hpp"
#include "journal/scan.hpp"

namespace fanwire::journal {
namespace {

/// Moves `from` on by the segments' headers and then by the index, as far as
/// `precedes(sequence, time)` holds.
template <class Precedes>
Mark leap(SegmentCache& segments, const Progress& progress, Mark from, Place tail,
          Precedes&& precedes) {
  if (from.place + Block::stretch_bytes_min >= tail) return from;
  SegmentNumber low = std::max(progress.oldest_segment.load(), segment_of(from.place));
  const auto starts_before = [&](SegmentNumber number) {
    const auto header = segments.header(number);
    return header && precedes(header->first_sequence, header->time_before) ? header : std::nullopt;
  };
  std::optional<SegmentHeader> header;
  for (SegmentNumber high = segment_of(tail); low < high;) {
    const SegmentNumber middle = high - (high - low) / 2;
    if (const auto earlier = starts_before(middle)) {
      header = earlier;
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  if (!header) header = starts_before(low);
  if (!header) return from;

  Mark mark{place_at(low, first_record_offset), header->first_sequence};
  const auto reach = [&](const Signpost& post) {
    const bool earlier = precedes(header->first_sequence + post.index, post.time);
    if (earlier) mark = {place_at(low, post.offset), header->first_sequence + post.index};
    return earlier;
  };
  IndexReader index(segments.directory(), *header,
                    low == segment_of(tail) ? offset_of(tail) : segment_bytes_max);
  for (std::uint32_t at = first_record_offset; index.find(at); at = index.block().end) {
    if (index.block().last.offset == 0 || reach(index.block().last)) continue;
    std::vector<Signpost> posts;
    if (index.signposts(posts)) static_cast<void>(std::all_of(posts.begin(), posts.end(), reach));
    break;
  }
  return mark.place > from.place ? mark : from;
}

/// Calls `visit(segment, from, end)` for each readable segment, until that returns false.
template <class Visit>
void for_each_segment(SegmentCache& segments, const Progress& progress, Place from, Place tail,
                      Visit&& visit) {
  SegmentNumber number = std::max(progress.oldest_segment.load(), segment_of(from));
  for (; const auto segment = segments.find_first(number, segment_of(tail)); ++number) {
    number = segment->number();
    const std::uint32_t at = number == segment_of(from) ? offset_of(from) : first_record_offset;
    if (!visit(*segment, at, segments.end_of(*segment, tail))) return;
  }
}

}  // namespace

Place approach(SegmentCache& segments, const Progress& progress, Mark from) {
  if (from.sequence > progress.tail.load().sequence) return from.place;
  return leap_towards(segments, progress, from, from.sequence).place;
}

Mark leap_towards(SegmentCache& segments, const Progress& progress, Mark from, Sequence sequence) {
  return leap(segments, progress, from, progress.tail.load().place,
              [&](Sequence other, TimeNs) { return other < sequence; });
}

Mark without_stale_place(SegmentCache& segments, Mark mark, Mark tail) {
  if (mark.place == 0 || !segments.directory().is_replica()) return mark;
  if (mark.place == tail.place && mark.sequence == tail.sequence) return mark;
  const auto segment = mark.place < tail.place ? segments.find(segment_of(mark.place)) : nullptr;
  const std::uint32_t offset = offset_of(mark.place);
  const bool holds = segment && offset < segments.end_of(*segment, tail.place) &&
                     examine(segment->bytes(), offset) == Found::record &&
                     segment->sequence_at(offset) <= mark.sequence;
  return {holds ? mark.place : 0, mark.sequence};
}

std::optional<SegmentNumber> find_trailing_gap(SegmentCache& segments, const Progress& progress,
                                               const SegmentHeader& next) {
  std::optional<SegmentNumber> found;
  for_each_segment(segments, progress, approach(segments, progress, {0, next.first_sequence}),
                   place_at(next.signature.segment, first_record_offset),
                   [&](const Segment& segment, std::uint32_t from, std::uint32_t end) {
                     const auto on_record = [&](const Record& record, std::uint32_t offset) {
                       if (record.kind() == RecordKind::gap &&
                           segment.sequence_at(offset) == next.first_sequence)
                         found = segment.number();
                       return !found;
                     };
                     scan(segment, from, end, on_record, [](std::uint32_t) {});
                     return !found;
                   });
  return found;
}

std::optional<Mark> TimeSeeker::look(SegmentCache& segments, const Progress& progress, Mark tail) {
  const Mark known = earlier_;
  for (Place limit = tail.place;;) {
    const Mark leapt = earlier_ =
        leap(segments, progress, known, limit, [&](Sequence, TimeNs time) { return time < time_; });
    const std::optional<Mark> found = scan_on(segments, progress, tail);
    // A replica's segment may follow a leap, of whose messages' times its header knows nothing.
    const bool by_header_alone = earlier_.place == leapt.place && leapt.place != known.place &&
                                 offset_of(leapt.place) == first_record_offset;
    if (!by_header_alone || !segments.directory().is_replica()) return found;
    earlier_ = known;
    const SegmentNumber number = segment_of(leapt.place);
    if (number <= progress.oldest_segment || number > segment_of(limit) ||
        number <= segment_of(known.place))
      return scan_on(segments, progress, tail);
    limit = place_at(number - 1, segment_bytes_max);
  }
}

std::optional<Mark> TimeSeeker::scan_on(SegmentCache& segments, const Progress& progress,
                                        Mark tail) {
  std::optional<Mark> found;
  for_each_segment(
      segments, progress, earlier_.place, tail.place,
      [&](const Segment& segment, std::uint32_t from, std::uint32_t end) {
        const auto on_record = [&](const Record& record, std::uint32_t offset) {
          if (!Record::is_message(record.head)) return true;
          const Mark mark{place_at(segment.number(), offset), segment.sequence_at(offset)};
          if (record.time >= time_) {
            found = mark;
          } else {
            earlier_ = {mark.place + record.stride(), mark.sequence + 1};
          }
          return !found;
        };
        scan(segment, from, end, on_record, [](std::uint32_t) {});
        return !found;
      });
  return found;
}

std::optional<SourceSeeker::Start> SourceSeeker::look(SegmentCache& segments,
                                                      const Progress& progress, Mark tail) {
  SegmentNumber expected = std::max(progress.oldest_segment.load(), segment_of(place_));
  for_each_segment(segments, progress, place_, tail.place,
                   [&](const Segment& segment, std::uint32_t from, std::uint32_t end) {
                     if (segment.number() != expected) meet_damage();
                     expected = segment.number() + 1;
                     look_within(segments.directory(), segment, from, end);
                     return !found_;
                   });
  if (!found_ && expected <= segment_of(tail.place)) meet_damage();
  place_ = tail.place;
  count_until(tail.sequence);
  if (!found_) return std::nullopt;
  if (doubt_ && doubt_->sequence > found_->mark.sequence) doubt_.reset();
  // Repeats, after a gap event for the damage, are better than a silent skip.
  return Start{doubt_.value_or(found_->mark), found_->missing, found_->mark.sequence};
}

void SourceSeeker::look_within(const Directory& directory, const Segment& segment, std::uint32_t at,
                               std::uint32_t end) {
  if (at == first_record_offset) {
    // What a replica has leapt may have skipped numbers.
    if (passed_.place != 0 && segment.first_sequence() > passed_.sequence) meet_damage();
    passed_ = {place_at(segment.number(), at), segment.first_sequence()};
  }
  if (end - at >= Block::stretch_bytes_min) {
    IndexReader index(directory, segment.header(), end);
    for (std::vector<std::uint32_t> offsets; index.find(at) && index.numbering(offsets);) {
      const auto sound = [&](std::uint32_t offset) {
        return examine(segment.bytes(), offset) == Found::record;
      };
      if (!std::all_of(offsets.begin(), offsets.end(), sound)) break;
      for (const std::uint32_t offset : offsets) {
        if (offset >= at && !pass(segment, offset)) return;
      }
      const Block& block = index.block();
      at = block.end;
      if (block.last.offset != 0) {
        passed_ = {place_at(segment.number(), at), segment.first_sequence() + block.last.index + 1};
      }
    }
  }
  scan(
      segment, at, end, [&](const Record&, std::uint32_t offset) { return pass(segment, offset); },
      [&](std::uint32_t) { meet_damage(); });
}

void SourceSeeker::meet_damage() {
  if (!doubt_) doubt_ = passed_;
}

void SourceSeeker::count_until(Sequence sequence) {
  if (!found_ && current_ && sequence - numbered_at_.sequence >= number_ - next_number_) {
    found_ = {{numbered_at_.place, numbered_at_.sequence + (number_ - next_number_)}};
  }
}

bool SourceSeeker::pass(const Segment& segment, std::uint32_t offset) {
  const Record& record = segment.record(offset);
  const Mark after{place_at(segment.number(), offset + record.stride()),
                   segment.sequence_at(offset)};
  count_until(after.sequence);
  if (found_) return false;
  passed_ = {after.place, after.sequence + (Record::is_message(record.head) ? 1 : 0)};
  const auto renumbered = renumbers_to(record);
  if (!renumbered) return true;
  const std::uint64_t next = *renumbered;
  if (record.kind() == RecordKind::source)
    current_ = values_of(record).second == name_ && next != source_finished;
  if (!current_) return true;
  met_ = true;
  if (next >= number_) {
    found_ = {after, next - number_};
    if (next == number_) doubt_.reset();
    return false;
  }
  doubt_.reset();
  next_number_ = next;
  numbered_at_ = after;
  return true;
}

}  // namespace fanwire::journal
