#pragma once

#include "journal/contents.hpp"

namespace fanwire::journal {

struct Recovery {
  std::uint64_t bytes;  ///< Of all records so far.
  bool began_epoch;
};

/// Closes whatever the last engine left open, so that a new segment can follow, and stores a
/// checkpoint that names `run`. Anything that follows a torn record is set aside in `.cut` files
/// and logged, never deleted. It may itself be cut short at any point. A replica follows
/// `original`, if that is given.
Recovery recover(SegmentCache& segments, Contents& contents, Summary::Run run,
                 const Original* original, const Log& log);

}  // namespace fanwire::journal
