#pragma once

#include "ticks.hpp"

namespace fanwire::bench {

[[nodiscard]] inline double per_second(std::uint64_t count, Ticks span) {
  return static_cast<double>(count) * 1e9 / to_ns(span);
}

}  // namespace fanwire::bench
