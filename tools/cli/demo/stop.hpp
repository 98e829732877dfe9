#pragma once

#include "fanwire/types.hpp"
#include "process.hpp"

namespace fanwire::cli::demo {

/// Unwinding removes what the demo made.
inline void throw_if_stopped() {
  if (stop_requested()) throw Error("stopped before the demo had finished");
}

}  // namespace fanwire::cli::demo
