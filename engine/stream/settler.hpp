#pragma once

#include <optional>

#include "base/wall_clock.hpp"
#include "stream/protocol.hpp"

namespace fanwire::stream {

/// Announces the time before which an origin's journal is complete, so that a range which ends at a
/// time can end on a quiet stream. It needs nothing of the sequencer, which may be making no calls,
/// and it holds back while that is stopped in a batch or waits for a flush.
class Settler {
 public:
  /// `written` is the writer's end, which the tail trails under Sync::always.
  Settler(SharedState& shared, const std::atomic<bool>& batch_open,
          const journal::SharedMark& written, bool is_replica) noexcept
      : shared_(shared), batch_open_(batch_open), written_(written), is_replica_(is_replica) {
    settle();
  }

  /// One thread at a time may call it.
  void settle() noexcept {
    // For callers whose own times are a little older than their batches.
    constexpr TimeNs margin_ns = 250'000'000;
    if (is_replica_ || shared_.recorded_time) return pending_.reset();
    announce_if_readable();
    const TimeNs time = base::wall_time() - margin_ns;
    // order(settle): a batch that opens after this look reads a later clock, or else this floor.
    shared_.journal.time_floor = time;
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
  const journal::SharedMark& written_;
  bool is_replica_;
  std::optional<Pending> pending_;
};

}  // namespace fanwire::stream
