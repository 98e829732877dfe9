#pragma once

#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

/// Deletes the oldest segments while more than `retain_bytes` of the `written` are left; 0 keeps
/// all. It stops at the stored checkpoint's segment, as a start must read on from there.
inline void apply_retention(SegmentCache& segments, Progress& progress, std::uint64_t retain_bytes,
                            std::uint64_t written, Place checkpoint) {
  if (retain_bytes == 0) return;
  for (SegmentNumber oldest = progress.oldest_segment; oldest < segment_of(checkpoint);) {
    if (const auto segment = segments.find(oldest)) {
      if (written - std::min(written, segment->header().bytes_before) <= retain_bytes) break;
    }
    // First, so that a reader that misses the file knows why.
    progress.oldest_segment = oldest + 1;
    segments.directory().remove_file(Directory::segment_name(oldest));
    segments.release_before(++oldest);
  }
}

}  // namespace fanwire::journal
