#pragma once

#include "fanout/lease.hpp"
#include "fanout/slot_table.hpp"
#include "replay/publisher.hpp"

namespace fanwire::replay {

/// All that the engine holds for one subscriber. Its size does not depend on the lag.
struct Subscription {
  Subscription(std::shared_ptr<ring::Outlet> its_outlet, base::Mapping its_memory,
               std::uint16_t index, Journal journal, fanout::Filter filter, Bounds bounds)
      : outlet(std::move(its_outlet)),
        memory(std::move(its_memory)),
        ring(memory, index),
        publisher(journal, std::move(filter), bounds, lease.ring),
        replayed_until(bounds.from.sequence) {
    lease.ring = ring::Producer(ring);
    lease.outlet = outlet.get();
    lease.bell_index = index;
  }

  enum class State : std::uint8_t { replay, live, following, finished };

  std::shared_ptr<ring::Outlet> outlet;
  base::Mapping memory;
  ring::Ring ring;
  fanout::Lease lease;
  Publisher publisher;
  fanout::Identity identity = fanout::Identity::none;
  /// Cuts off a client whose ring makes no sense. It can connect again.
  std::function<void()> evict;
  bool told_caught_up = false;
  bool populated = false;  ///< The sequencer would take no page fault on the ring.

  // For `stat`.
  std::atomic<State> state{State::replay};
  std::atomic<Sequence> replayed_until;
  Counter fallbacks;
};

}  // namespace fanwire::replay
