#include "replay/publisher.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "journal/alike.hpp"
#include "journal/replica.hpp"
#include "replay/wanted.hpp"

namespace fanwire::replay {

using journal::Block;
using journal::first_record_offset;
using journal::Found;
using journal::Mark;
using journal::Place;
using journal::place_at;
using journal::Record;
using journal::RecordKind;
using journal::segment_of;

Publisher::Publisher(Journal journal, fanout::Filter filter, Bounds bounds, ring::Producer& ring)
    : journal_(journal),
      filter_(std::move(filter)),
      bounds_(bounds),
      ring_(ring),
      next_(bounds.from.sequence) {}

Publisher::Outcome Publisher::step(KeySet::Turn& keys, Mark tail, base::Disk disk) {
  // A turn begins with work for each key, which a longer turn pays back.
  constexpr std::int64_t turn_bytes = 1 << 20;
  const auto key_count = static_cast<std::int64_t>(own_keys_ ? 0 : filter_.ids().size());
  if (!std::exchange(begun_, true)) begin(tail);
  if (thinning() && !latest_ && !cancelled_) {
    if (disk == base::Disk::avoid) return Outcome::cold;  // It can take long, warm or not.
    choose_latest();
  }
  if (cancelled_) return Outcome::finished;
  const bool thinned = thinning();
  if (!thinned) latest_.reset();
  Step step{keys, thinned ? bounds_.latest : tail, turn_bytes + 256 * key_count, disk};
  try {
    const Outcome outcome = run(step);
    return thinned && outcome == Outcome::at_tail ? Outcome::more : outcome;
  } catch (const base::NotInMemory&) {
    return Outcome::cold;
  }
}

Publisher::Outcome Publisher::last_step(KeySet::Turn& keys, Mark tail) {
  constexpr std::uint64_t remainder_bytes_max = 128 << 10;
  if (tail.place - place_ > remainder_bytes_max) return Outcome::more;
  Step step{keys, tail, remainder_bytes_max + 1, std::nullopt};
  return run(step);
}

void Publisher::resume(Mark mark) noexcept {
  place_ = mark.place;
  passed_ = mark.sequence;
  next_ = std::max(next_, mark.sequence);
}

// The client has found a place near its start, so no search can hold this thread up.
void Publisher::begin(Mark tail) {
  const Place known = bounds_.from.place & ~Place{7};
  const Place oldest = place_at(journal_.progress.oldest_segment, first_record_offset);
  place_ = next_ > tail.sequence ? tail.place : std::min(std::max(known, oldest), tail.place);
  if (bounds_.latest.place > tail.place) bounds_.latest = tail;
}

Publisher::Outcome Publisher::run(Step& step) {
  const Mark tail = step.tail;
  for (;;) {
    if (!ring_.has_room(3)) return Outcome::ring_full;
    if (next_ > bounds_.until.sequence ||
        (next_ == bounds_.until.sequence && place_ >= bounds_.until.place)) {
      ring_.commit_event(ring::Kind::end, passed_ > next_ ? 0 : place_, next_);
      return Outcome::finished;
    }
    if (place_ >= tail.place) {
      if (next_ >= tail.sequence) return Outcome::at_tail;
      report_missing(tail.sequence, cause_of_next_hole_);  // No record followed to show the hole.
      bounds_.until.place = std::min(bounds_.until.place, place_);
      continue;
    }
    if (step.budget <= 0) return Outcome::more;

    if (!segment_ || segment_->number() != segment_of(place_)) {
      if (!step.disk) return Outcome::more;
      enter_segment(step);
      continue;
    }
    std::uint32_t end = std::min(journal::offset_of(tail.place), segment_->size());
    if (segment_->number() != segment_of(tail.place)) {
      if (sealed_end_ == 0 && !step.disk) return Outcome::more;
      if (sealed_end_ == 0) sealed_end_ = journal_.segments.end_of(*segment_, tail.place);
      end = sealed_end_;
    }
    if (sealed_end_ != 0 && offset() + sizeof(Record) == end && end < segment_->size()) {
      leave_segment(Gap::Cause::removed);  // Only the end mark is left, and it may be cold.
    } else if (!look_up(step, end)) {
      scan(step, end);
    }
  }
}

void Publisher::enter_segment(Step& step) {
  const Mark tail = step.tail;
  const journal::SegmentNumber wanted = segment_of(place_);
  const auto header = journal_.segments.header(wanted, *step.disk);
  // Finding the next one means listing the folder.
  if (!header && step.disk == base::Disk::avoid) throw base::NotInMemory{};
  step.budget -= static_cast<std::int64_t>(base::page_bytes);
  std::optional<journal::SegmentHeader> next;
  if (header && wanted != entered_ && wanted != segment_of(tail.place))
    next = journal_.segments.header(wanted + 1, *step.disk);
  // Each idle run of an engine leaves an empty one, which is not worth a mapping.
  if (next && next->bytes_before == header->bytes_before) {
    place_ = place_at(wanted + 1, first_record_offset);
    return;
  }
  step.index.reset();
  segment_ = journal_.segments.find_first(wanted, segment_of(tail.place));
  Gap::Cause cause = std::exchange(cause_of_next_hole_, Gap::Cause::removed);
  if (!segment_) {
    place_ = tail.place;
    // By the folder too, as a later engine's retention is not in this view.
    const auto left = journal_.segments.directory().segments();
    const bool removed =
        segment_of(tail.place) < journal_.progress.oldest_segment ||
        (!left.empty() && segment_of(tail.place) < left[0] && journal_.segments.header(left[0]));
    report_missing(tail.sequence, removed ? Gap::Cause::removed : Gap::Cause::damaged);
    return;
  }
  if (std::exchange(entered_, segment_->number()) != segment_->number()) {
    sealed_end_ = warm_until_ = scan_until_ = 0;
    made_way_ = false;
    bookmark_ = {};
  }
  if (entered_ != wanted && journal_.segments.directory().has_segment(wanted)) {
    cause = Gap::Cause::damaged;
  }
  if (const Sequence first = segment_->first_sequence();
      first > next_ && wanted >= journal_.progress.oldest_segment &&
      journal::has_leapt_damage(journal_.segments.directory(), next_, first)) {
    cause = Gap::Cause::damaged;
  }
  place_ = std::max(place_, place_at(entered_, first_record_offset));
  if (offset() == first_record_offset) passed_ = segment_->first_sequence();
  report_missing(segment_->first_sequence(), cause);
}

void Publisher::warm_up(base::Disk disk, std::uint32_t end) {
  constexpr std::uint32_t window = base::huge_page_bytes;
  const std::uint32_t start = std::max(offset(), warm_until_);
  const std::uint32_t stop = std::min(start - start % window + window, end);
  if (!segment_->mapping().resident(start, stop - start)) {
    if (disk == base::Disk::avoid) throw base::NotInMemory{};
    if (stop % window == 0 && !std::exchange(made_way_, true))
      segment_->make_way_for_huge_pages(journal_.segments.directory(), start, end);
    // A fault would fetch whole huge pages.
    if (stop - start < Block::stretch_bytes_min)
      segment_->mapping().advise(MADV_WILLNEED, start, stop - start);
    segment_->mapping().populate(base::Access::read, start, stop - start);
  }
  warm_until_ = stop;
}

void Publisher::scan(Step& step, std::uint32_t end) {
  if (step.disk && offset() >= warm_until_ && offset() < end) warm_up(*step.disk, end);
  const std::uint32_t stop = step.disk ? std::min(end, warm_until_) : end;
  const std::int64_t passed =
      with_test(step.keys, [&](auto&& wanted) { return fill_entry(wanted, stop); });
  if (passed == 0) pass_other_record(end, step.tail);
  step.budget -= std::max<std::int64_t>(passed, sizeof(Record));
}

// Passes sound messages until the entry is full or something else comes. Returns the bytes passed.
template <class Wanted>
std::int64_t Publisher::fill_entry(Wanted&& is_wanted, std::uint32_t end) {
  constexpr bool spans = std::is_same_v<std::decay_t<Wanted>, Everything>;
  constexpr std::uint32_t count_max =
      spans ? ring::Entry::span_messages_max : ring::Entry::pointers_max;
  const Bytes file = segment_->bytes();
  const Sequence first_sequence = segment_->first_sequence();
  const Sequence until = bounds_.until.sequence;
  ring::Entry& entry = ring_.next();
  const std::uint32_t start = offset();
  std::uint32_t at = start;
  std::uint32_t first_wanted = start;
  std::uint32_t count = 0;
  const Sequence owed = next_;
  Sequence passed = passed_;
  Sequence last_wanted = 0;
  if (spans && at < end && passed == owed && owed < until) {
    count = journal::count_alike(file.subspan(at, end - at),
                                 std::min<Sequence>(count_max, until - owed));
    if (count != 0 && segment_->sequence_at(at) != owed) count = 0;
    if (count != 0) at += count * segment_->record(at).stride();
    passed += count;
    last_wanted = passed - 1;
  }
  const std::uint32_t alike = count;
  while (at < end && count < count_max && journal::examine(file, at) == Found::record) {
    const Record& record = Record::at(file.data() + at);
    const Sequence sequence = first_sequence + record.index;
    if (!Record::is_message(record.head) || sequence >= until) break;
    __builtin_prefetch(file.data() + at + 2048);
    const std::uint32_t here = at;
    at += static_cast<std::uint32_t>(Record::stride_for(record.length()));
    passed = sequence + 1;
    if (sequence < owed) [[unlikely]] {
      first_wanted = at;
      continue;
    }
    const bool wanted = is_wanted(record, place_at(entered_, here));
    if constexpr (!spans) entry.offsets[count] = here;
    count += wanted ? 1 : 0;
    last_wanted = wanted ? sequence : last_wanted;
  }
  if (count != 0) {
    if constexpr (spans) entry.span = {first_wanted, at, count == alike ? (at - start) / count : 0};
    ring_.commit(spans ? ring::Kind::span : ring::Kind::pointers, count, entered_, last_wanted);
  }
  if (at != start) next_ = std::max(owed, passed);
  passed_ = passed;
  place_ = place_at(entered_, at);
  return at - start;
}

void Publisher::reach_until() noexcept {
  next_ = std::max(next_, bounds_.until.sequence);
  bounds_.until.place = 0;
}

void Publisher::pass_other_record(std::uint32_t end, Mark tail) {
  if (offset() >= end || journal::examine(segment_->bytes(), offset()) != Found::record) {
    skip_damage(end, tail);
    return;
  }
  const Record& record = segment_->record(offset());
  const Sequence sequence = segment_->sequence_at(offset());
  if (record.kind() == RecordKind::end) {
    leave_segment(Gap::Cause::removed);
    return;
  }
  if (Record::is_message(record.head)) {  // Only one past `until` stops a scan.
    reach_until();
    return;
  }
  const bool owed = sequence >= next_ && place_ >= bounds_.from.place;
  place_ += record.stride();
  passed_ = sequence;
  if (owed && bounds_.controls != 0 && journal::is_shared(record.kind())) {
    ring_.commit_event(ring::Kind::gap, place_, next_, {ring::at_record, place_ - record.stride()});
  } else if (owed && record.kind() == RecordKind::gap) {
    ring_.commit_event(ring::Kind::gap, place_, next_, journal::gap_of(record));
  }
}

void Publisher::skip_damage(std::uint32_t end, Mark tail) {
  const auto sound = journal::find_record_after(segment_->bytes(), offset(), end);
  if (!sound && entered_ != segment_of(tail.place)) {
    leave_segment(Gap::Cause::damaged);
    return;
  }
  const Mark after = sound ? Mark{place_at(entered_, *sound), segment_->sequence_at(*sound)} : tail;
  const bool hides_no_message = after.sequence == passed_ && passed_ == next_;
  place_ = after.place;
  passed_ = after.sequence;
  if (hides_no_message)
    ring_.commit_event(ring::Kind::gap, place_, next_, {Gap::Cause::damaged, next_, 0});
  report_missing(after.sequence, Gap::Cause::damaged);
}

void Publisher::leave_segment(Gap::Cause cause) noexcept {
  place_ = place_at(segment_->number() + 1, first_record_offset);
  cause_of_next_hole_ = cause;
}

void Publisher::report_missing(Sequence until, Gap::Cause cause) {
  passed_ = std::max(passed_, until);
  // A cursor must not keep a place past the range's end, or it would skip what stands between.
  const Place place = until > bounds_.until.sequence ? 0 : place_;
  until = std::min(until, bounds_.until.sequence);
  if (until <= next_) return;
  ring_.commit_event(ring::Kind::gap, place, until, {cause, next_, until - next_});
  next_ = until;
}

}  // namespace fanwire::replay
