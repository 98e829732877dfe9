#pragma once

#include <deque>

#include "base/park.hpp"
#include "fanwire/engine.hpp"
#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

/// Deletes the oldest segments as a Retention asks. One thread at a time may call it.
class Retainer {
 public:
  /// Before the writer starts: `progress` has the end that the last engine left.
  Retainer(SegmentCache& segments, Progress& progress, const Retention& retention);

  /// It stops at the stored checkpoint's segment, as a start must read on from there.
  void apply(Place checkpoint);
  /// Whether it was the checkpoint that stopped the last `apply`.
  [[nodiscard]] bool waits_for_checkpoint() const noexcept { return waits_for_checkpoint_; }
  /// The segment being written, if it should end early so that its messages can age out.
  [[nodiscard]] std::optional<SegmentNumber> overdue() const;

 private:
  using Moment = base::SteadyClock::time_point;

  void note_time(Mark tail);
  [[nodiscard]] SegmentNumber first_to_keep(Mark tail, std::uint64_t written) const;
  /// Of the segment before `next`: how long ago it was finished, at least.
  [[nodiscard]] std::chrono::nanoseconds age_before(const SegmentHeader& next) const;
  [[nodiscard]] std::optional<SegmentHeader> header_after(SegmentNumber number, Place last) const;

  SegmentCache& segments_;
  Progress& progress_;
  Retention limits_;
  bool waits_for_checkpoint_ = false;

  // The wall clock is read once, so that no step of it makes anything older.
  TimeNs started_wall_;
  Moment started_ = base::SteadyClock::now();
  SegmentNumber first_timed_;
  std::deque<Moment> finished_;         // When each segment from `first_timed_` was seen to be.
  std::optional<Moment> in_use_since_;  // When the next one was seen to hold a message.
};

}  // namespace fanwire::journal
