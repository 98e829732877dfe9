#pragma once

#include <chrono>

#include "fanwire/types.hpp"

namespace fanwire::base {

[[nodiscard]] inline TimeNs wall_time() noexcept {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace fanwire::base
