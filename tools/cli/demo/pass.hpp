// The demo's own process: frames go through a DPDK port into a pinned engine.
#pragma once

#include "demo/subscribers.hpp"
#include "port/dpdk_device.hpp"

namespace fanwire::cli::demo {

struct Outcome {
  Received received;
  std::vector<TimeNs> departures;  ///< When each packet was handed to DPDK; unpaced, the first.
  Sequence journalled = 0;
  std::uint64_t gaps = 0;
};

/// Throws Error.
[[nodiscard]] Outcome run_pass(const Plan& plan, const Pass& pass, port::DpdkRingPair& cable,
                               const SubscriberProcess& subscribers);

}  // namespace fanwire::cli::demo
