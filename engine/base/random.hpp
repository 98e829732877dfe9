#pragma once

#include <cstdint>
#include <random>

namespace fanwire::base {

/// A number that nothing else will have. Never 0.
[[nodiscard]] inline std::uint64_t random_id() {
  std::random_device device("/dev/urandom");
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

}  // namespace fanwire::base
