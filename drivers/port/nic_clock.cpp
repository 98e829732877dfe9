#include "port/nic_clock.hpp"

#include <algorithm>
#include <cmath>

namespace fanwire::port {

void NicClock::on_reading(const Reading& reading) noexcept {
  // The rate comes from the steady clock, so that a step of UTC does not bend it.
  if (anchor_ && reading.ticks > anchor_->ticks) {
    ns_per_tick_ = static_cast<double>((reading.steady - anchor_->steady).count()) /
                   static_cast<double>(reading.ticks - anchor_->ticks);
  }
  anchor_ = reading;
}

TimeNs NicClock::to_utc(std::uint64_t ticks, TimeNs now) noexcept {
  if (!readable_) return estimate(ticks, now);
  if (ns_per_tick_ == 0) return now;
  constexpr double span_ns_max = 3600e9;  // Beyond this, the stamp is not of this clock.
  const double since_ns =
      static_cast<double>(static_cast<std::int64_t>(ticks - anchor_->ticks)) * ns_per_tick_;
  if (std::abs(since_ns) > span_ns_max) return now;
  return std::min(now, anchor_->utc + static_cast<TimeNs>(since_ns));
}

TimeNs NicClock::estimate(std::uint64_t ticks, TimeNs now) noexcept {
  // The NIC is assumed to run as slow as a crystal may, so that an error is always towards `now`,
  // and the next frame that is polled promptly removes it.
  constexpr std::int64_t ticks_per_ns_of_drift = 10'000;
  // Starting afresh so often bounds the harm of a step in either clock.
  constexpr std::int64_t anchor_life_ns = 1'000'000'000;
  if (anchor_ && now - anchor_->utc < anchor_life_ns) {
    const auto elapsed = static_cast<std::int64_t>(ticks - anchor_->ticks);
    // A clock that was never started gives every frame the same stamp.
    if (elapsed != 0 && elapsed > -anchor_life_ns && elapsed < anchor_life_ns) {
      const TimeNs time = anchor_->utc + elapsed + elapsed / ticks_per_ns_of_drift;
      if (time < now) return time;
    }
  }
  anchor_ = {.ticks = ticks, .utc = now};
  return now;
}

}  // namespace fanwire::port
