// The commands that watch, check and measure.
#pragma once

#include <vector>

#include "command.hpp"

namespace fanwire::cli {

inline void add_operating_commands(std::vector<CommandEntry>& /*all*/) {}

}  // namespace fanwire::cli
