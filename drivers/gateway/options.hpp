// What a gateway is told, and what it tells.
#pragma once

#include <chrono>
#include <vector>

#include "fanwire/engine.hpp"
#include "port/endpoint.hpp"

namespace fanwire::gateway {

/// Past a limit, a new request is refused with the limit's name.
struct Limits {
  std::size_t receivers = 16'384;  ///< Of all streams together.
  std::size_t keys = 16'000'000;   ///< Keys and prefixes, of all receivers together.
  std::size_t queries = 256;       ///< Waiting to be answered. A relay that connects makes one.
  std::size_t request_bytes = std::size_t{256} << 20;  ///< Of all that are still arriving.
};

struct GatewayOptions {
  std::filesystem::path dir = default_dir();  ///< The engine's.
  /// Holds what `fanwire keygen` writes. With it, every datagram is authenticated and encrypted.
  std::filesystem::path secret_file = {};
  bool open = false;  ///< Serves beyond loopback without a secret, for a trusted network.
  /// The idle strategy of the thread that polls it. With `spin`, Gateway::wakeup does not sleep.
  Idle idle = Idle::adaptive;
  Limits limits = {};
  Log log = {};  ///< By default, standard error.
  /// Each of its threads that is not pinned calls it first, such as to keep off the sequencer's
  /// CPU.
  std::function<void()> place_thread = {};
  /// A steady time, for a simulated network. By default, the system's.
  std::function<std::chrono::nanoseconds()> clock = {};
};

/// Throws Error if a gateway at `address` would be unsafe, or if options contradict each other.
/// Call it before the port is opened; a Gateway does so again.
void check(const GatewayOptions& options, port::Endpoint address);

/// Where a relay's stream comes from.
struct Upstream {
  /// Those who ask for history older than the stream holds are sent to these.
  std::vector<port::Endpoint> addresses = {};
  /// It has heard no live upstream of late, so receivers with another address should move.
  bool cut_off = false;
  /// The Gateway::id of each host that it comes through, by which a loop is refused.
  std::vector<std::uint64_t> path = {};
};

/// What a stream costs its gateway. It leaves out those told to move, and subscribers still
/// replaying.
struct Load {
  std::size_t subscribers = 0;
  std::size_t relays = 0;
  std::uint64_t lag_max = 0;  ///< In messages of the stream, of the receiver furthest behind.
  std::uint64_t bytes_sent = 0;
};

}  // namespace fanwire::gateway
