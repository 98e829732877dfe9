// What the configuration means for the gateway.
#pragma once

#include <algorithm>

#include "gateway/options.hpp"
#include "host/config.hpp"
#include "host/placement.hpp"

namespace fanwire::host {

/// A sequencer that has messages of its own is spared the gateway's work. But a relay's live path
/// goes through the gateway, and is shortest on one thread.
[[nodiscard]] inline bool gateway_has_own_thread(const HostConfig& config) {
  if (config.link.cpu) return config.link.cpu != config.engine.cpu;
  return !std::ranges::all_of(config.streams, &StreamConfig::is_relayed);
}

[[nodiscard]] inline gateway::GatewayOptions gateway_options(const HostConfig& config) {
  const EngineOptions& engine = config.engine;
  const bool is_pinned =
      (gateway_has_own_thread(config) ? config.link.cpu : engine.cpu).has_value();
  return {.dir = engine.dir,
          .secret_file = config.link.secret_file,
          .open = config.link.open,
          .idle = engine.idle.value_or(is_pinned ? Idle::spin : Idle::adaptive),
          .log = engine.log,
          .place_thread = placer(engine.cpu)};
}

}  // namespace fanwire::host
