#pragma once

#include "fanwire/types.hpp"

namespace fanwire::detail {

/// Whether a clock that reads `now` has stepped back behind `floor`, and time must hold there. A
/// longer step corrects a clock that was wrong, whose time no message should be given.
[[nodiscard]] constexpr bool holds_at(TimeNs floor, TimeNs now) noexcept {
  constexpr TimeNs step_ns_max = 60'000'000'000;
  return now < floor && floor - now <= step_ns_max;
}

/// The wall clock at the cost of one `rdtsc`. It asks the system again every millisecond, so it
/// follows steps and slews, and no error outlives that. One thread owns it.
class FastClock {
 public:
  [[nodiscard]] TimeNs now() noexcept {
    const std::uint64_t ticks = __builtin_ia32_rdtsc() - anchor_ticks_;
    if (ticks >= window_ticks_) [[unlikely]] {
      return anchor();
    }
    return anchor_ns_ + static_cast<TimeNs>(ticks * ns_per_tick_q32_ >> 32);
  }

 private:
  TimeNs anchor() noexcept;

  std::uint64_t anchor_ticks_ = 0;
  std::uint64_t window_ticks_ = 0;  // Zero until the rate is known.
  std::uint64_t ns_per_tick_q32_ = 0;
  TimeNs anchor_ns_ = 0;
  std::uint64_t rate_start_ticks_ = 0;
  TimeNs rate_start_ns_ = 0;
};

}  // namespace fanwire::detail
