// The commands that watch, check and measure.
#pragma once

#include <vector>

#include "command.hpp"

namespace fanwire::cli {

std::unique_ptr<Command> make_top();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_latency();

inline void add_operating_commands(std::vector<CommandEntry>& all) {
  all.push_back({"top", "Watch streams, lines and subscribers, with laggards first", make_top()});
  all.push_back({"doctor", "Check this host's tuning, and say how to fix it", make_doctor()});
  all.push_back({"latency", "Measure latency on this host, or between two", make_latency()});
}

}  // namespace fanwire::cli
