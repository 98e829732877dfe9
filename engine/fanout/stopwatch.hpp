#pragma once

#include <emmintrin.h>

#include "base/park.hpp"

namespace fanwire::fanout {

/// Times work of a few nanoseconds, which a call to the system's clock would dwarf.
class Stopwatch {
 public:
  [[nodiscard]] static std::uint64_t ticks() noexcept {
    _mm_lfence();
    const std::uint64_t now = __builtin_ia32_rdtsc();
    _mm_lfence();
    return now;
  }
  /// By the counter's rate since the stopwatch was made.
  [[nodiscard]] std::uint64_t to_ns(std::uint64_t span) const noexcept {
    const std::chrono::duration<double, std::nano> age = base::SteadyClock::now() - made_;
    return static_cast<std::uint64_t>(static_cast<double>(span) * age.count() /
                                      static_cast<double>(ticks() - made_ticks_));
  }

 private:
  base::SteadyClock::time_point made_ = base::SteadyClock::now();
  std::uint64_t made_ticks_ = ticks();
};

}  // namespace fanwire::fanout
