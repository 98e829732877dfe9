// The commands. Each is in the file of its name.
#pragma once

#include <vector>

#include "command.hpp"

namespace fanwire::cli {

/// In the order that --help lists them.
inline std::vector<CommandEntry> make_commands() {
  std::vector<CommandEntry> all;
  return all;
}

}  // namespace fanwire::cli
