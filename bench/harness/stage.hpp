// How the two sides of a round keep in step, and measure the floor around it.
#pragma once

#include <chrono>
#include <thread>

#include "harness/clock.hpp"
#include "harness/round.hpp"

namespace fanwire::bench {

/// Something that happens once, in shared memory.
class alignas(128) Signal {
 public:
  void raise() noexcept {
    // order(signal): what was written before is seen by those who see it raised.
    raised_.store(1, std::memory_order_release);
    futex_wake(raised_);
  }
  [[nodiscard]] bool raised() const noexcept {
    // order(signal): pairs with raise.
    return raised_.load(std::memory_order_acquire) != 0;
  }
  void wait() const noexcept {
    while (!raised()) futex_wait(raised_, 0);
  }
  /// For a side whose system needs calls for the other side's set-up to go on.
  template <class Upkeep>
  void wait(const Upkeep& upkeep) const {
    while (!raised()) {
      upkeep();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

 private:
  std::atomic<std::uint32_t> raised_{0};
};

/// Sleeps until this process has finished what set-up left in the background, such as mapping
/// ahead: until it has been idle for 20 ms, or for 2 s at most.
void settle(const std::function<void()>& upkeep = [] {});

/// Lives in shared memory. The leader runs on the publisher's CPU and the follower on the
/// subscriber's; each calls its `begin` once it is set up, and its `end` once its clock has
/// stopped.
class Stage {
 public:
  Signal opened;    ///< The side that hosts the system is ready for the other to connect.
  Signal sent;      ///< The last message is published.
  Signal received;  ///< The last message has arrived, or never will.
  Signal done;      ///< Nobody needs the host any more.

  /// Both return the time at which the round starts, just ahead.
  Ticks begin_leading(const std::function<void()>& upkeep = [] {});
  Ticks begin_following(const std::function<void()>& upkeep = [] {});

  /// Returns `floor_ns`, which is 0 if the floor moved during the round.
  [[nodiscard]] Figures end_leading();
  void end_following() noexcept;

 private:
  double probe_floor_ns();
  void echo_probe() noexcept;
  void await_ball(std::uint64_t value) const noexcept;

  Signal leader_ready_;
  Signal follower_ready_;
  Signal follower_settled_;
  Signal settled_;
  Signal scheduled_;
  Ticks start_ = 0;
  double floor_before_ns_ = 0;
  alignas(128) std::atomic<std::uint64_t> ball_{0};
};

/// Runs `measure` as the leader of a round that has no second side but the floor's probe.
/// `measure` calls `begin_leading` when it is set up.
[[nodiscard]] Figures run_alone(Round& round, const std::function<Figures(Stage&)>& measure);

}  // namespace fanwire::bench
