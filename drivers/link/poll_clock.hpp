// The time for a loop that polls the link's machines.
#pragma once

#include <functional>

#include "link/protocol.hpp"
#include "port/clock.hpp"

namespace fanwire::link {

/// Reading the system's clock takes longer than the rest of an empty poll, and a message waits for
/// the poll under way. So a reading serves for up to about a microsecond.
class PollClock {
 public:
  /// `simulated`, if it is set, takes the place of the system's.
  [[nodiscard]] Instant now(const std::function<Instant()>& simulated) {
    constexpr std::uint64_t ticks_per_reading = 2048;
    if (simulated) return simulated();
    if (const std::uint64_t ticks = __builtin_ia32_rdtsc(); ticks - read_at_ >= ticks_per_reading) {
      read_at_ = ticks;
      reading_ = port::steady_now();
    }
    return reading_;
  }

 private:
  std::uint64_t read_at_ = 0;
  Instant reading_{};
};

}  // namespace fanwire::link
