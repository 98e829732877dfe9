#pragma once

#include <chrono>

namespace fanwire::out {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;

inline constexpr Instant never = Instant::max();

}  // namespace fanwire::out
