// Names a host among those that a stream comes through.
#pragma once

#include <cstring>

#include "link/secret.hpp"

namespace fanwire::link {

/// Never 0.
[[nodiscard]] inline std::uint64_t random_id() {
  std::uint64_t id = 0;
  std::memcpy(&id, Key::random().data(), sizeof(id));
  return id | 1;
}

}  // namespace fanwire::link
