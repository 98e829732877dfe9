// Time from the time-stamp counter, which all cores share. For `latency` and the benchmarks.
#pragma once

#include <emmintrin.h>

#include <chrono>
#include <cstdint>
#include <limits>
#include <thread>

namespace fanwire {

using Ticks = std::uint64_t;

[[nodiscard]] inline Ticks ticks() noexcept { return __builtin_ia32_rdtsc(); }

/// Unlike `ticks`, it cannot run ahead of the loads before it.
[[nodiscard]] inline Ticks ticks_after_loads() noexcept {
  _mm_lfence();
  return ticks();
}

inline void spin_until(Ticks time) noexcept {
  while (ticks() < time) {
  }
}

namespace detail {

struct ClockReading {
  std::chrono::steady_clock::time_point time;
  Ticks ticks = 0;
};

/// The tightest of several tries, as any one may be interrupted.
inline ClockReading read_both_clocks() {
  ClockReading best;
  Ticks tightest = std::numeric_limits<Ticks>::max();
  for (int attempt = 0; attempt < 16; ++attempt) {
    const Ticks before = ticks_after_loads();
    const auto time = std::chrono::steady_clock::now();
    const Ticks width = ticks_after_loads() - before;
    if (width < tightest) {
      tightest = width;
      best = {time, before + width / 2};
    }
  }
  return best;
}

}  // namespace detail

/// The first call takes a few milliseconds.
[[nodiscard]] inline double ticks_per_ns() {
  static const double rate = [] {
    const auto first = detail::read_both_clocks();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const auto last = detail::read_both_clocks();
    return static_cast<double>(last.ticks - first.ticks) /
           std::chrono::duration<double, std::nano>(last.time - first.time).count();
  }();
  return rate;
}

[[nodiscard]] inline double to_ns(Ticks span) { return static_cast<double>(span) / ticks_per_ns(); }
[[nodiscard]] inline Ticks to_ticks(double span_ns) {
  return static_cast<Ticks>(span_ns * ticks_per_ns());
}

/// When each message of a latency round is due.
struct Schedule {
  Ticks start;
  Ticks period;

  [[nodiscard]] Ticks due(std::uint32_t index) const noexcept {
    // Some counters step by 10 ns. A few ticks of dither keep the median from stepping with them.
    return start + index * period + index % 32;
  }
};

}  // namespace fanwire
