#pragma once

#include "base/mapping.hpp"
#include "base/park.hpp"
#include "ring/doorbell.hpp"

namespace fanwire::ring {

/// What one poller shares with one stream's engine, besides its rings.
struct PollerPage {
  alignas(128) base::ParkWord park;
  std::uint8_t shard;  ///< The one that serves the poller. The engine never reads it back.
  Doorbell from_sequencer;
  Doorbell from_replay;
};
static_assert(sizeof(PollerPage) == 128 + 2 * sizeof(Doorbell));

/// The engine's end of a PollerPage.
struct Outlet {
  Outlet(base::Mapping memory, bool may_sleep, base::Fd eventfd) noexcept
      : page(memory.as<PollerPage>()),
        sequencer_bell(page->from_sequencer),
        sleeps(may_sleep),
        replay_bell(page->from_replay),
        event(std::move(eventfd)),
        mapping(std::move(memory)) {}

  void wake() const noexcept { page->park.wake(event); }

  PollerPage* page;
  DoorbellRinger sequencer_bell;
  bool sleeps;           ///< A poller that only spins spares its producers the fence.
  bool touched = false;  ///< By the burst that is being delivered.
  std::uint8_t shard = 0;
  std::uint32_t number = 0;
  std::atomic<std::uint32_t> followers{0};  ///< Its subscriptions that want everything.
  std::uint32_t follower_rank = 0;          ///< Its place in the waker's list of those with any.

  alignas(64) DoorbellRinger replay_bell;
  base::Fd event;  ///< Behind the descriptor of a poller that waits on one.
  base::Mapping mapping;
};

}  // namespace fanwire::ring
