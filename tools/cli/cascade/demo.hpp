#pragma once

#include "command.hpp"

namespace fanwire::cli {

/// fanwire demo --cascade: builds a tree of relays, kills one, and shows the repair.
Exit run_cascade_demo();

}  // namespace fanwire::cli
