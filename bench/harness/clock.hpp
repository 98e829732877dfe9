// Time from the time-stamp counter, which all cores share.
#pragma once

#include <emmintrin.h>

#include <cstdint>

namespace fanwire::bench {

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

/// The first call takes a few milliseconds.
[[nodiscard]] double ticks_per_ns();

[[nodiscard]] inline double to_ns(Ticks span) { return static_cast<double>(span) / ticks_per_ns(); }
[[nodiscard]] inline Ticks to_ticks(double span_ns) {
  return static_cast<Ticks>(span_ns * ticks_per_ns());
}
[[nodiscard]] inline double per_second(std::uint64_t count, Ticks span) {
  return static_cast<double>(count) * 1e9 / to_ns(span);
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

}  // namespace fanwire::bench
