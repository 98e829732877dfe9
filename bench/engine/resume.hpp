#pragma once

#include "harness/history.hpp"

namespace fanwire::bench {

/// The fewest messages with which a replay fills its ring, and resumes.
[[nodiscard]] std::uint32_t resume_messages_min();

/// From the release that wakes a parked replay publisher until its next entry is in the ring.
[[nodiscard]] Figures resume_latency(Store& store);

}  // namespace fanwire::bench
