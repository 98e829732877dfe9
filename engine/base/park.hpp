// Sleeping until another thread or process announces work. tests/model/park.pml checks the
// protocol.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <thread>

#include "base/fd.hpp"

namespace fanwire::base {

using SteadyClock = std::chrono::steady_clock;
using Deadline = std::optional<SteadyClock::time_point>;

/// Keeps every earlier store ahead of every later load. A locked add is cheaper than `mfence`.
inline void full_fence() noexcept { asm volatile("lock addl $0, -4(%%rsp)" : : : "memory", "cc"); }

[[nodiscard]] timespec to_timespec(std::chrono::nanoseconds time) noexcept;

/// The sleeper parks, fences and looks for work once more before it sleeps. The waker publishes
/// its work, fences and then looks at the word. With either fence missing, a wake-up can be lost.
/// It can live in shared memory. Its accesses are relaxed, as those fences order them.
class ParkWord {
 public:
  enum How : std::uint32_t { awake = 0, on_futex = 1, on_descriptor = 2 };

  void park(How how = on_futex) noexcept { word_.store(how, std::memory_order_relaxed); }
  void unpark() noexcept { word_.store(awake, std::memory_order_relaxed); }
  [[nodiscard]] bool parked() const noexcept {
    return word_.load(std::memory_order_relaxed) != awake;
  }

  /// Wakes the sleeper, once per park. `event` is the eventfd of one that parks on a descriptor.
  void wake(const Fd& event = {}) noexcept;
  void fence_and_wake(const Fd& event = {}) noexcept {
    full_fence();
    if (parked()) wake(event);
  }

  /// Throws Error on a kernel where `sleep` would only spin.
  static void check_kernel();
  /// Sleeps until one of the words is woken. It may return early.
  static void sleep(std::span<ParkWord* const> words, Deadline deadline) noexcept;
  static constexpr std::size_t words_max = 128;

  /// The sleeper's whole side. False if the deadline passes first.
  template <class Ready>
  bool await(Ready&& ready, Deadline deadline = {}) noexcept {
    while (!ready()) {
      if (deadline && SteadyClock::now() >= *deadline) return false;
      park();
      full_fence();
      ParkWord* const self = this;
      if (!ready()) sleep({&self, 1}, deadline);
      unpark();
    }
    return true;
  }

 private:
  std::atomic<std::uint32_t> word_{awake};
};
static_assert(sizeof(ParkWord) == 4);

/// Spins until `ready` or for about `time`, and says which.
template <class Ready>
bool spin_until(Ready&& ready, std::chrono::nanoseconds time) {
  if (ready()) return true;
  const auto deadline = SteadyClock::now() + time;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
    }
  } while (SteadyClock::now() < deadline);
  return false;
}

/// About what it costs to sleep and be woken, so spinning for longer would gain nothing.
inline constexpr std::chrono::microseconds spin_before_sleep{20};

/// The adaptive idle strategy up to its sleep: spins, then yields. False if it is time to sleep.
template <class Ready>
bool spin_before_sleeping(Ready&& ready) {
  constexpr int yields = 16;
  if (spin_until(ready, spin_before_sleep)) return true;
  for (int i = 0; i < yields; ++i) {
    std::this_thread::yield();
    if (ready()) return true;
  }
  return false;
}

}  // namespace fanwire::base
