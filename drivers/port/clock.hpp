// The time that protocols' state machines are given.
#pragma once

#include <chrono>

namespace fanwire::port {

/// A reading of the caller's steady clock, which may be a simulated one.
using Instant = std::chrono::nanoseconds;
inline constexpr Instant never = Instant::max();

/// All processes of a host share this clock.
[[nodiscard]] inline Instant steady_now() noexcept {
  return std::chrono::steady_clock::now().time_since_epoch();
}

}  // namespace fanwire::port
