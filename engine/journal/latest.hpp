#pragma once

#include <vector>

#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

struct Latest {
  /// In order: each key's last message, and any damage that may hide one.
  std::vector<Place> places;
  /// Every key had a message, bar the empty one if the stream has never used it.
  bool complete = false;
};

/// Finds the last message of each of `keys` from `from` on, before `until` in both place and
/// sequence. It works backwards, and stops once it has them all or is `cancelled`.
[[nodiscard]] Latest find_latest(SegmentCache& segments, const Progress& progress,
                                 std::vector<std::uint32_t> keys, Place from, Mark until,
                                 const std::atomic<bool>& cancelled);

}  // namespace fanwire::journal
