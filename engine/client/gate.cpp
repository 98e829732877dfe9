#include "client/gate.hpp"

#include "base/wall_clock.hpp"

namespace fanwire::client {

using journal::Mark;
using std::chrono::nanoseconds;
using namespace std::chrono_literals;

namespace {

/// No message that is still to come will be earlier than this.
TimeNs settled_time(View& view) {
  constexpr TimeNs unknown = std::numeric_limits<TimeNs>::min();
  if (view.state().recorded_time) return unknown;
  if (view.hosted()) return view.progress().settled_time;
  // The next engine will stamp later times, but the next relay may bring any.
  return view.segments().directory().is_replica() ? unknown : base::wall_time();
}

}  // namespace

void Gate::start_at(const Position& position) {
  if (position.kind == Position::Kind::time) {
    start_time_.emplace(position.at);
  } else if (position.kind == Position::Kind::sequence) {
    start_sequence_ = position.value;
  } else {
    start_source_.emplace(position.source_name, position.value);
  }
}

void Gate::forget_places() {
  if (start_time_) start_at(Position::time(start_time_->time()));
  if (start_source_) start_at(Position::source(start_source_->name(), start_source_->number()));
  if (end_) end_at(end_->time());
  reviewed_until_ = 0;
}

bool Gate::review(View& view, replay::Bounds& bounds) {
  // Before the tail, which then has all that is earlier.
  const TimeNs settled = end_ ? settled_time(view) : 0;
  const Mark tail = view.progress().tail.load();
  review_at_ = Moment::max();
  const bool ended = end_ && review_end(view, bounds, tail, settled);
  const bool started = seeking() && review_start(view, bounds, tail);
  reviewed_until_ = tail.place;
  if (started) {
    start_time_.reset();
    start_source_.reset();
    start_sequence_ = 0;
  }
  return started || (ended && !seeking());
}

bool Gate::review_start(View& view, replay::Bounds& bounds, Mark tail) {
  const bool range_is_over = bounds.until.sequence <= tail.sequence;
  if (start_sequence_ != 0) return start_sequence_ <= tail.sequence || range_is_over;
  if (!start_time_) return review_source(view, bounds, tail, range_is_over) || range_is_over;
  const auto found = start_time_->look(view.segments(), view.progress(), tail);
  const bool starts = found || range_is_over;
  bounds.from = starts ? start_time_->earlier() : tail;
  const Sequence known = std::min(found.value_or(tail).sequence, bounds.until.sequence);
  if (starts) guessed_until_ = known;
  lacks_before_ = start_time_->earlier().sequence < known ? known : 0;
  return starts;
}

bool Gate::review_source(View& view, replay::Bounds& bounds, Mark tail, bool range_is_over) {
  using Start = journal::SourceSeeker::Start;
  journal::SourceSeeker& seeker = *start_source_;
  auto start = seeker.look(view.segments(), view.progress(), tail);
  const journal::SegmentNumber oldest = view.progress().oldest_segment;
  const auto may_be_lost = [&] {
    return !start && (seeker.doubt() || (!seeker.met() && oldest > 1));
  };
  if (reviewed_until_ == 0 && may_be_lost()) {
    // Only the checkpoint knows how far a source came whose records are removed or damaged.
    const auto sources = journal::Contents(view.segments()).summary.recovered().sources;
    const auto known = sources.find(seeker.name());
    start = seeker.look(view.segments(), view.progress(), tail = view.progress().tail.load());
    if (may_be_lost() && known != sources.end() && known->second >= seeker.number()) {
      const Sequence earliest = journal::earliest_sequence(view.segments(), oldest, tail);
      start = seeker.doubt() ? Start{*seeker.doubt()}
                             : Start{{0, earliest}, known->second - seeker.number(), earliest};
    }
  }
  const Sequence leapt_to = view.progress().leapt_to;
  // Nothing names a source that a replica has leapt whole. It could still come, but not in time.
  const bool may_be_leapt = !start && !seeker.met() && leapt_to != 0 && range_is_over;
  if (may_be_leapt) {
    const bool has_first = journal::earliest_sequence(view.segments(), oldest, tail) == 1;
    start = {has_first ? seeker.doubt().value_or(Mark{}) : Mark{}};
  }
  bounds.from = start ? start->mark : tail;
  const bool is_guess =
      may_be_leapt || (start && seeker.doubt() && seeker.doubt()->sequence == start->mark.sequence);
  if (is_guess) guessed_until_ = bounds.from.sequence + 1;
  if (start && start->missing != 0) missing_ = {Gap::Cause::feed, seeker.number(), start->missing};
  const bool is_whole = oldest <= 1 && leapt_to == 0;
  if (seeker.doubt() || (!is_whole && (missing_ || !seeker.met()))) {
    const Sequence held_from = !start                  ? journal::never
                               : start->held_from != 0 ? start->held_from
                                                       : leapt_to;
    lacks_before_ = std::max({held_from, guessed_until_, bounds.from.sequence});
  }
  return start.has_value();
}

bool Gate::review_end(View& view, replay::Bounds& bounds, Mark tail, TimeNs settled) {
  const auto found = end_->look(view.segments(), view.progress(), tail);
  if (found || settled >= end_->time()) {
    bounds.until = found.value_or(tail);
    end_.reset();
    return true;
  }
  // Nothing wakes it when the time settles, or when other keys' messages pass the end. A clock may
  // step, or differ from the origin's, so it looks now and then however far off the end seems.
  const TimeNs now = base::wall_time();
  const bool is_far = !view.state().recorded_time && end_->time() > now + nanoseconds(1s).count();
  review_at_ = base::SteadyClock::now() + (is_far ? 1000ms : 50ms);
  return false;
}

std::uint32_t Gate::admit(const std::byte* base, const std::uint32_t* offsets,
                          std::uint32_t count) {
  const auto time_of = [&](std::uint32_t offset) { return detail::Record::at(base + offset).time; };
  const auto keep_while = [&](auto&& fits) {
    if (fits(offsets[count - 1])) return;
    count =
        static_cast<std::uint32_t>(std::partition_point(offsets, offsets + count, fits) - offsets);
  };
  if (end_) keep_while([&](std::uint32_t offset) { return time_of(offset) < end_->time(); });
  if (count == 0) ask_for_review();
  if (count == 0 || speed_ == 0) return count;

  const Moment now = base::SteadyClock::now();
  if (!first_) first_ = {now, time_of(offsets[0])};
  const auto due_of = [&](std::uint32_t offset) {
    constexpr double for_ever_ns = 1e18;
    const double ns = static_cast<double>(time_of(offset) - first_->second) / speed_;
    return first_->first + nanoseconds(static_cast<TimeNs>(std::min(ns, for_ever_ns)));
  };
  keep_while([&](std::uint32_t offset) { return due_of(offset) <= now; });
  if (count == 0) shut_until_ = due_of(offsets[0]);
  return count;
}

}  // namespace fanwire::client
