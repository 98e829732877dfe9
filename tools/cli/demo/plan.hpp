// What the demo's two processes agree on before they part.
#pragma once

#include <chrono>

#include "demo/recording.hpp"
#include "port/clock.hpp"

namespace fanwire::cli::demo {

/// One sending of the feed, or of its start, into a stream of its own.
struct Pass {
  std::string stream;
  std::span<const port::Datagram> packets;
  std::span<const std::size_t> totals;  ///< See Recording::totals.
  std::span<const SentMessage> messages;
  TimeNs interval_ns = 0;  ///< Between packets. 0 means full speed, and no timing of each.

  [[nodiscard]] bool paced() const noexcept { return interval_ns != 0; }
};

struct Plan {
  std::filesystem::path dir;
  std::vector<std::string> keys;  ///< One for each subscriber. The first, empty, means everything.
  std::vector<Pass> passes;
  unsigned engine_cpu = 0;
  bool one_cpu = false;  ///< The two processes must take turns, so neither may spin.
};

/// The same clock in both processes.
[[nodiscard]] inline TimeNs now_ns() noexcept { return port::steady_now().count(); }

}  // namespace fanwire::cli::demo
