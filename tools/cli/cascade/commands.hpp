// The commands that plan, run and show a cascade.
#pragma once

#include <vector>

#include "command.hpp"

namespace fanwire::cli {

inline void add_cascade_commands(std::vector<CommandEntry>& /*all*/) {}

}  // namespace fanwire::cli
