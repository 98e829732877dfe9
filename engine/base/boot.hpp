#pragma once

#include <fstream>
#include <string>

#include "base/error.hpp"

namespace fanwire::base {

/// Differs after each start of the kernel, and so whenever the page cache has been lost.
[[nodiscard]] inline std::string boot_id() {
  constexpr const char* path = "/proc/sys/kernel/random/boot_id";
  std::string id;
  if (!(std::ifstream(path) >> id)) fail_errno("cannot read {}", path);
  return id;
}

}  // namespace fanwire::base
