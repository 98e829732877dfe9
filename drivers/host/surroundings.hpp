// What a host gives each of its streams.
#pragma once

#include <fmt/core.h>

#include "gateway/gateway.hpp"
#include "host/roster.hpp"

namespace fanwire::host {

struct Surroundings {
  const HostConfig& config;
  Engine& engine;
  Roster& roster;
  gateway::Gateway* gateway;  ///< Null unless the host listens.

  /// Among several streams, a line says whose it is.
  [[nodiscard]] Log log_of(const StreamConfig& stream) const {
    if (config.streams.size() == 1) return config.engine.log;
    return [log = config.engine.log, name = stream.name](std::string_view line) {
      log(fmt::format("{}: {}", name, line));
    };
  }
};

}  // namespace fanwire::host
