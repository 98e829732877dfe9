// What the configuration means for the gateway.
#pragma once

#include "gateway/options.hpp"
#include "host/config.hpp"
#include "host/placement.hpp"

namespace fanwire::host {

/// On one thread, a wait for the disk by either the journal or the gateway holds up the other.
[[nodiscard]] inline bool gateway_has_own_thread(const HostConfig& config) {
  return !config.link.cpu || config.link.cpu != config.engine.cpu;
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
