#pragma once

#include <chrono>

namespace fanwire::port {

/// The time that protocols' state machines are given. All processes of a host share it.
[[nodiscard]] inline std::chrono::nanoseconds steady_now() noexcept {
  return std::chrono::steady_clock::now().time_since_epoch();
}

}  // namespace fanwire::port
