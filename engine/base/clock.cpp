#include "fanwire/detail/clock.hpp"

#include <chrono>

#include "base/wall_clock.hpp"

namespace fanwire::detail {

TimeNs FastClock::anchor() noexcept {
  constexpr double window_ns = 1e6;
  constexpr TimeNs rate_span_ns = 2'000'000;
  // Readings further apart than this had an interrupt between them, and would skew the clock.
  constexpr std::uint64_t reading_ticks_max = 2'000;

  const std::uint64_t before = __builtin_ia32_rdtsc();
  const TimeNs steady_ns =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  const TimeNs wall_ns = base::wall_time();
  const std::uint64_t ticks = __builtin_ia32_rdtsc();
  if (ticks - before > reading_ticks_max) return wall_ns;

  anchor_ticks_ = ticks;
  anchor_ns_ = wall_ns;
  if (steady_ns - rate_start_ns_ >= rate_span_ns) {
    if (rate_start_ticks_ != 0 && ticks > rate_start_ticks_) {
      const double ns_per_tick = static_cast<double>(steady_ns - rate_start_ns_) /
                                 static_cast<double>(ticks - rate_start_ticks_);
      ns_per_tick_q32_ = static_cast<std::uint64_t>(ns_per_tick * 0x1p32);
      window_ticks_ = static_cast<std::uint64_t>(window_ns / ns_per_tick);
    }
    rate_start_ticks_ = ticks;
    rate_start_ns_ = steady_ns;
  }
  return wall_ns;
}

}  // namespace fanwire::detail
