#include "journal/retention.hpp"

#include "base/error.hpp"
#include "base/wall_clock.hpp"
#include "journal/seek.hpp"

namespace fanwire {

void check(const Retention& retention) {
  const Retention::TrimTo& to = retention.trim_to;
  const int targets = int{to.bytes != 0} + int{to.count != 0} + int{to.age.count() != 0};
  if (retention.age.count() < 0 || to.age.count() < 0) base::fail("an age cannot be negative");
  if (targets > 1) base::fail("trim to a size, a count or a time span, not to several");
  if (targets == 1 && retention.bytes == 0 && retention.count == 0 && retention.age.count() == 0 &&
      retention.free_bytes == 0) {
    base::fail("trimming needs a retention limit that starts it");
  }
  const auto above = [](auto target, auto limit) {
    return limit != decltype(limit){} && target > limit;
  };
  if (above(to.bytes, retention.bytes) || above(to.count, retention.count) ||
      above(to.age, retention.age)) {
    base::fail("what is trimmed to must not be above the retention limit");
  }
}

namespace journal {

Retainer::Retainer(SegmentCache& segments, Progress& progress, const Retention& retention)
    : segments_(segments),
      progress_(progress),
      limits_(retention),
      started_wall_(base::wall_time()),
      first_timed_(progress.newest_segment + 1) {}

void Retainer::note_time(Mark tail) {
  const Moment now = base::SteadyClock::now();
  for (; !finished_.empty() && first_timed_ < progress_.oldest_segment; ++first_timed_) {
    finished_.pop_front();
  }
  while (first_timed_ + finished_.size() < segment_of(tail.place)) {
    finished_.push_back(now);
    in_use_since_.reset();
  }
  if (in_use_since_ || segment_of(tail.place) < first_timed_) return;
  const auto header = segments_.header(segment_of(tail.place));
  if (header && header->first_sequence < tail.sequence) in_use_since_ = now;
}

std::optional<SegmentNumber> Retainer::overdue() const {
  const bool due = limits_.age.count() != 0 && in_use_since_ &&
                   base::SteadyClock::now() - *in_use_since_ >= limits_.age / 4;
  if (!due) return std::nullopt;
  return first_timed_ + static_cast<SegmentNumber>(finished_.size());
}

std::chrono::nanoseconds Retainer::age_before(const SegmentHeader& next) const {
  const Moment now = base::SteadyClock::now();
  const SegmentNumber number = next.signature.segment - 1;
  if (number >= first_timed_) return now - finished_.at(number - first_timed_);
  // The file's time too, since a recording's messages are older than their journalling.
  const TimeNs finished = std::max(next.time_before, segments_.directory().modified(number));
  return now - started_ +
         std::chrono::nanoseconds(started_wall_ - std::min(finished, started_wall_));
}

std::optional<SegmentHeader> Retainer::header_after(SegmentNumber number, Place last) const {
  while (++number <= segment_of(last)) {
    if (const auto header = segments_.header(number)) return header;
  }
  return std::nullopt;
}

void Retainer::apply(Place checkpoint) {
  const bool by_age = limits_.age.count() != 0 || limits_.trim_to.age.count() != 0;
  if (!by_age && limits_.bytes == 0 && limits_.count == 0 && limits_.free_bytes == 0) return;
  const Mark tail = progress_.tail.load();
  if (by_age) note_time(tail);
  const auto newest = segments_.header(segment_of(tail.place));
  if (!newest) return;
  const SegmentNumber oldest = progress_.oldest_segment;
  SegmentNumber kept = first_to_keep(tail, newest->bytes_until(offset_of(tail.place)));
  const SegmentNumber needed = std::max(segment_of(checkpoint), oldest);
  waits_for_checkpoint_ = kept > needed;
  kept = std::min(kept, needed);
  // A feed's gap takes no sequence, so with no removed message after it nobody would miss it.
  while (kept > oldest) {
    const auto header = segments_.header(kept);
    const auto with_gap = header ? find_trailing_gap(segments_, progress_, *header) : std::nullopt;
    if (!with_gap) break;
    kept = *with_gap;
  }
  if (kept == oldest) return;
  // First, so that a reader that misses a file knows why.
  progress_.oldest_segment = kept;
  for (SegmentNumber number = oldest; number < kept; ++number)
    segments_.directory().remove_segment(number);
  segments_.release_before(kept);
}

SegmentNumber Retainer::first_to_keep(Mark tail, std::uint64_t written) const {
  // Counted, not asked again: a segment that a reader has mapped frees its space only later.
  std::uint64_t free_bytes = limits_.free_bytes != 0 ? segments_.directory().space().available : 0;

  bool limit_hit = false;
  for (SegmentNumber oldest = progress_.oldest_segment;;) {
    const auto next = header_after(oldest, tail.place);
    if (!next) return oldest;
    const SegmentHeader own = segments_.header(oldest).value_or(*next);
    const auto beyond = [&](std::uint64_t bytes, std::uint64_t count,
                            std::chrono::nanoseconds age) {
      return (bytes != 0 && written - std::min(written, own.bytes_before) > bytes) ||
             (count != 0 && tail.sequence - next->first_sequence >= count) ||
             (age.count() != 0 && age_before(*next) >= age);
    };
    const bool over =
        beyond(limits_.bytes, limits_.count, limits_.age) || free_bytes < limits_.free_bytes;
    limit_hit = limit_hit || over ||
                (limits_.count != 0 && tail.sequence - own.first_sequence > limits_.count);
    const Retention::TrimTo& to = limits_.trim_to;
    if (!over && !(limit_hit && beyond(to.bytes, to.count, to.age))) return oldest;
    oldest = next->signature.segment;
    free_bytes += next->bytes_before - std::min(own.bytes_before, next->bytes_before);
  }
}

}  // namespace journal
}  // namespace fanwire
