// The commands that plan, run and show a cascade.
#pragma once

#include <vector>

#include "command.hpp"

namespace fanwire::cli {

std::unique_ptr<Command> make_plan();
std::unique_ptr<Command> make_relay();
std::unique_ptr<Command> make_topology();

inline void add_cascade_commands(std::vector<CommandEntry>& all) {
  all.push_back({"plan", "Work out the tiers of relays for a number of subscribers", make_plan()});
  all.push_back({"relay", "Join the pool of relays that a cascade is built from", make_relay()});
  all.push_back({"topology", "Show a stream's tree of relays, with load and lag", make_topology()});
}

}  // namespace fanwire::cli
