#pragma once

#include <mutex>
#include <optional>

#include "base/wall_clock.hpp"
#include "fanwire/detail/clock.hpp"
#include "stream/protocol.hpp"

namespace fanwire::stream {

/// Announces the time before which an origin's journal is complete, so that a range which ends at a
/// time can end on a quiet stream. It needs nothing of the sequencer, which may be making no calls,
/// and it holds back while that is stopped in a batch or waits for a flush.
class Settler {
 public:
  /// `written` is the writer's end, which the tail trails under Sync::always.
  Settler(SharedState& shared, const std::atomic<bool>& batch_open, std::atomic<TimeNs>& floor,
          const journal::SharedMark& written, bool is_replica) noexcept
      : shared_(shared),
        batch_open_(batch_open),
        floor_(floor),
        written_(written),
        is_replica_(is_replica) {
    settle();
  }

  /// Nothing is settled while a recording is played, and what was before it no longer holds.
  void set_recorded(bool recorded) noexcept {
    const std::scoped_lock lock(mutex_);
    shared_.recorded_time = recorded;
    if (!recorded) return;
    shared_.journal.settled_time = floor_ = 0;
    pending_.reset();
  }

  void settle() noexcept {
    // For callers whose own times are a little older than their batches.
    constexpr TimeNs margin_ns = 250'000'000;
    const std::scoped_lock lock(mutex_);
    if (is_replica_ || shared_.recorded_time) return;
    announce_if_readable();
    const TimeNs now = base::wall_time();
    const TimeNs time = detail::holds_at(floor_, now - margin_ns) ? floor_.load() : now - margin_ns;
    // order(settle): a batch that opens after this look reads a later clock, or else this floor.
    floor_ = time;
    if (pending_ || batch_open_) return;
    pending_ = {time, written_.load().place};
    announce_if_readable();
  }

 private:
  struct Pending {
    TimeNs time;
    journal::Place written;
  };

  void announce_if_readable() noexcept {
    if (!pending_ || shared_.journal.tail.load().place < pending_->written) return;
    shared_.journal.settled_time = pending_->time;
    pending_.reset();
  }

  SharedState& shared_;
  const std::atomic<bool>& batch_open_;
  std::atomic<TimeNs>& floor_;
  const journal::SharedMark& written_;
  bool is_replica_;
  std::mutex mutex_;
  std::optional<Pending> pending_;
};

}  // namespace fanwire::stream
