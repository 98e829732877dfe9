#pragma once

#include <mutex>
#include <vector>

#include "base/index_set.hpp"
#include "base/placement.hpp"
#include "ring/outlet.hpp"

namespace fanwire::fanout {

/// Wakes parked pollers after a burst. The sequencer makes one call at most: to the only sleeper,
/// or else to a thread that wakes them all.
class Waker {
 public:
  explicit Waker(const base::Placement& placement);
  ~Waker();

  /// From the housekeeper. The outlet must have its number.
  void open(ring::Outlet& outlet);
  void close(const ring::Outlet& outlet);

  // The rest is for whoever holds the baton.

  /// An outlet with a subscription that follows the journal has news after every burst.
  void add_follower(ring::Outlet& outlet);
  void remove_follower(ring::Outlet& outlet) noexcept;
  [[nodiscard]] bool has_followers() const noexcept { return !followers_.empty(); }

  /// One of the outlet's rings has a new entry.
  void touch(ring::Outlet& outlet) noexcept {
    if (outlet.sleeps && !std::exchange(outlet.touched, true)) touched_.push_back(&outlet);
  }
  void end_burst() noexcept {
    if (!touched_.empty() || !followers_.empty()) wake();
  }

 private:
  /// With more, even looking at them is left to the thread.
  static constexpr std::size_t followers_checked_max = 128;

  void wake() noexcept;
  void run();

  std::vector<ring::Outlet*> touched_;
  std::vector<ring::Outlet*> followers_;

  std::mutex mutex_;
  std::vector<ring::Outlet*>
      outlets_;  // By number. Null for one that is closed, or another shard's.

  base::IndexSet asked_;
  std::atomic<bool> followers_asked_{false};
  std::atomic<bool> stopping_{false};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::fanout
