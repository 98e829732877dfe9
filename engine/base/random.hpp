#pragma once

#include <sys/random.h>

#include <cstdint>

#include "base/error.hpp"

namespace fanwire::base {

/// A number that nothing else will have. Never 0.
[[nodiscard]] inline std::uint64_t random_id() {
  std::uint64_t id = 0;
  while (id == 0) {
    if (getrandom(&id, sizeof(id), 0) < 0 && errno != EINTR) fail_errno("cannot draw a random id");
  }
  return id;
}

}  // namespace fanwire::base
