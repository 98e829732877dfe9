// A real stream for the targets that write to one.
#pragma once

#include "fanwire/engine.hpp"
#include "scratch_dir.hpp"

namespace fanwire::fuzz {

inline void no_log(std::string_view /*line*/) {}

/// It is never reopened, so each input starts as on an empty stream. Retention bounds it.
inline Stream& feed_stream() {
  static const ScratchDir dir;
  static Engine engine({.dir = dir.path(), .log = no_log});
  static Stream& stream = engine.open(
      "fuzz", {.segment_bytes = segment_bytes_min, .retain = {.bytes = 2 * segment_bytes_min}});
  return stream;
}

}  // namespace fanwire::fuzz
