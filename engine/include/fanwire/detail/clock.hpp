#pragma once

#include "fanwire/types.hpp"

namespace fanwire::detail {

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
