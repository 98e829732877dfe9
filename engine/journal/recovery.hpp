#pragma once

#include "journal/contents.hpp"

namespace fanwire::journal {

/// Closes whatever the last engine left open, so that a new segment can follow. Anything that
/// follows a torn record is set aside in `.cut` files and logged, never deleted.
/// Returns the size of all records so far.
std::uint64_t recover(SegmentCache& segments, Contents& contents, const Log& log);

}  // namespace fanwire::journal
