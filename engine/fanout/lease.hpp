#pragma once

#include "base/events.hpp"
#include "base/index_set.hpp"
#include "journal/format.hpp"
#include "ring/outlet.hpp"
#include "ring/producer.hpp"

namespace fanwire::fanout {

/// The right to write to a subscriber's ring. The replay publisher has it at first, lends it to the
/// sequencer on catching up, and gets it back when the ring fills.
struct Lease {
  ring::Producer ring;
  ring::Outlet* outlet = nullptr;
  std::uint16_t bell_index = 0;

  /// The sequencer sets these two as it hands the ring back.
  journal::Mark resume;
  std::atomic<bool> returned{false};
};

/// Where the sequencer leaves the slots of the leases that it hands back.
struct Returns {
  base::IndexSet slots;
  base::Fd event = base::make_eventfd();
};

}  // namespace fanwire::fanout
