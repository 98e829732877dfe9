#include "replay/publisher.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace fanwire::replay {

using journal::first_record_offset;
using journal::Found;
using journal::Mark;
using journal::place_at;
using journal::Record;
using journal::RecordKind;
using journal::segment_of;
using journal::SegmentNumber;

Publisher::Publisher(Journal journal, fanout::Filter filter, Bounds bounds, ring::Producer& ring)
    : journal_(journal),
      filter_(std::move(filter)),
      bounds_(bounds),
      ring_(ring),
      next_(bounds.from.sequence) {}

Publisher::Outcome Publisher::step(KeySet::Turn& keys, Mark tail) {
  // A turn begins with work for each key, which a longer turn pays back.
  constexpr std::int64_t turn_bytes = 1 << 20;
  const auto key_count = static_cast<std::int64_t>(filter_.ids().size());
  if (!std::exchange(sought_, true)) seek(tail);
  return run(keys, tail, turn_bytes + 256 * key_count, true);
}

Publisher::Outcome Publisher::last_step(KeySet::Turn& keys, Mark tail) {
  constexpr std::uint64_t remainder_bytes_max = 128 << 10;
  if (tail.place - place_ > remainder_bytes_max) return Outcome::more;
  return run(keys, tail, remainder_bytes_max + 1, false);
}

void Publisher::resume(Mark mark) noexcept {
  place_ = mark.place;
  next_ = std::max(next_, mark.sequence);
}

void Publisher::seek(Mark tail) {
  const journal::Place known = bounds_.from.place & ~journal::Place{7};
  if (next_ > tail.sequence || known >= tail.place) {
    place_ = tail.place;
    return;
  }
  // The last segment that starts before the sequence, as a gap just ahead of it may stand there.
  SegmentNumber low = std::max(journal_.progress.oldest_segment.load(), segment_of(known));
  for (SegmentNumber high = segment_of(tail.place); low < high;) {
    const SegmentNumber middle = high - (high - low) / 2;
    const auto segment = journal_.segments.find(middle);
    if (segment && segment->first_sequence() < next_) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  place_ = std::max(known, place_at(low, first_record_offset));
}

Publisher::Outcome Publisher::run(KeySet::Turn& keys, Mark tail, std::int64_t budget,
                                  bool may_block) {
  for (;;) {
    if (!ring_.has_room(3)) return Outcome::ring_full;
    if (next_ > bounds_.until.sequence ||
        (next_ == bounds_.until.sequence && place_ >= bounds_.until.place)) {
      ring_.commit_event(ring::Kind::end, place_, next_);
      return Outcome::finished;
    }
    if (place_ >= tail.place) {
      if (next_ >= tail.sequence) return Outcome::at_tail;
      report_missing(tail.sequence, cause_of_next_hole_);  // No record followed to show the hole.
      bounds_.until.place = std::min(bounds_.until.place, place_);
      continue;
    }
    if (budget <= 0) return Outcome::more;

    if (!segment_ || segment_->number() != segment_of(place_)) {
      if (!may_block) return Outcome::more;
      enter_segment(tail);
      budget -= static_cast<std::int64_t>(base::page_bytes);
      continue;
    }
    const std::uint32_t end = end_of_segment(tail);
    if (may_block && offset() >= warm_until_ && offset() < end && !warm_up_to(end)) {
      return Outcome::cold;
    }
    const std::uint32_t stop = may_block ? std::min(end, warm_until_) : end;
    const std::int64_t passed =
        filter_.everything() ? fill_entry<true>(keys, stop) : fill_entry<false>(keys, stop);
    if (passed == 0) pass_other_record(end, tail);
    budget -= std::max<std::int64_t>(passed, sizeof(Record));
  }
}

void Publisher::enter_segment(Mark tail) {
  segment_ = journal_.segments.find_first(segment_of(place_), segment_of(tail.place));
  sealed_end_ = warm_until_ = 0;
  Gap::Cause cause = std::exchange(cause_of_next_hole_, Gap::Cause::removed);
  if (!segment_) {
    place_ = tail.place;
    report_missing(tail.sequence, Gap::Cause::damaged);
    return;
  }
  if (segment_->number() != segment_of(place_) &&
      journal_.segments.directory().has_segment(segment_of(place_))) {
    cause = Gap::Cause::damaged;
  }
  place_ = std::max(place_, place_at(segment_->number(), first_record_offset));
  report_missing(segment_->first_sequence(), cause);
}

// Reading past the records would fill holes, which on a full tmpfs is SIGBUS.
std::uint32_t Publisher::end_of_segment(Mark tail) {
  if (segment_->number() == segment_of(tail.place)) {
    return std::min(journal::offset_of(tail.place), segment_->size());
  }
  if (sealed_end_ == 0) {
    const auto next = journal_.segments.find(segment_->number() + 1);
    const std::uint64_t used =
        next ? next->header().bytes_before - segment_->header().bytes_before : segment_->size();
    sealed_end_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(
        std::min<std::uint64_t>(used, segment_->size()) + first_record_offset + sizeof(Record),
        segment_->size()));
  }
  return sealed_end_;
}

bool Publisher::warm_up_to(std::uint32_t end) {
  constexpr std::uint32_t window = base::huge_page_bytes;
  const std::uint32_t start = offset() - offset() % static_cast<std::uint32_t>(base::page_bytes);
  warm_until_ = std::min(offset() - offset() % window + window, end);
  std::array<unsigned char, window / base::page_bytes> resident{};
  const std::size_t pages = (warm_until_ - start + base::page_bytes - 1) / base::page_bytes;
  return mincore(segment_->data() + start, warm_until_ - start, resident.data()) != 0 ||
         std::all_of(resident.begin(), resident.begin() + static_cast<std::ptrdiff_t>(pages),
                     [](unsigned char page) { return (page & 1) != 0; });
}

// Passes sound messages until the entry is full or something else comes. Returns the bytes passed.
template <bool Everything>
std::int64_t Publisher::fill_entry(KeySet::Turn& keys, std::uint32_t end) {
  constexpr std::uint32_t count_max =
      Everything ? ring::Entry::span_messages_max : ring::Entry::pointers_max;
  const Bytes file = segment_->bytes();
  const Sequence first_sequence = segment_->first_sequence();
  const Sequence until = bounds_.until.sequence;
  ring::Entry& entry = ring_.next();
  const std::uint32_t start = offset();
  std::uint32_t at = start;
  std::uint32_t first_wanted = start;
  std::uint32_t count = 0;
  Sequence next = next_;
  Sequence last_wanted = 0;
  while (at < end && count < count_max && journal::examine(file, at) == Found::record) {
    const Record& record = Record::at(file.data() + at);
    const Sequence sequence = first_sequence + record.index;
    if (!Record::is_message(record.head) || sequence >= until) break;
    __builtin_prefetch(file.data() + at + 2048);
    const std::uint32_t here = at;
    at += static_cast<std::uint32_t>(Record::stride_for(record.length()));
    if (sequence < next) [[unlikely]] {
      first_wanted = at;
      continue;
    }
    next = sequence + 1;
    const bool wanted = Everything || keys.contains(record.key);
    if constexpr (!Everything) entry.offsets[count] = here;
    count += wanted ? 1 : 0;
    last_wanted = wanted ? sequence : last_wanted;
  }
  if (count != 0) {
    if constexpr (Everything) entry.span = {first_wanted, at};
    ring_.commit(Everything ? ring::Kind::span : ring::Kind::pointers, count, segment_->number(),
                 last_wanted);
  }
  next_ = next;
  place_ = place_at(segment_->number(), at);
  return at - start;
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
  const bool owed = sequence >= next_ && place_ >= bounds_.from.place;
  place_ += record.stride();
  if (record.kind() == RecordKind::message) {
    report_missing(sequence, Gap::Cause::damaged);
    bounds_.until.place = 0;  // It is past `until`, so no gap can still be owed.
  } else if (record.kind() == RecordKind::gap && owed) {
    const Gap gap = journal::gap_of(record);
    ring_.commit_event(ring::Kind::gap, place_, next_, gap);
  }
}

void Publisher::skip_damage(std::uint32_t end, Mark tail) {
  if (const auto sound = journal::find_record_after(segment_->bytes(), offset(), end)) {
    place_ = place_at(segment_->number(), *sound);
    report_missing(segment_->sequence_at(*sound), Gap::Cause::damaged);
  } else if (segment_->number() == segment_of(tail.place)) {
    place_ = tail.place;
    report_missing(tail.sequence, Gap::Cause::damaged);
  } else {
    leave_segment(Gap::Cause::damaged);
  }
}

void Publisher::leave_segment(Gap::Cause cause) noexcept {
  place_ = place_at(segment_->number() + 1, first_record_offset);
  cause_of_next_hole_ = cause;
}

void Publisher::report_missing(Sequence until, Gap::Cause cause) {
  until = std::min(until, bounds_.until.sequence);
  if (until <= next_) return;
  ring_.commit_event(ring::Kind::gap, place_, until, {cause, next_, until - next_});
  next_ = until;
}

}  // namespace fanwire::replay
