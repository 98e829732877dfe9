// What a stream's outputs are, and what tunes them.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "feed/soup.hpp"
#include "port/network.hpp"

namespace fanwire::out {

struct MoldOptions {
  port::Port* port = nullptr;  ///< Its own, not the re-request server's. It outlives the outputs.
  port::Endpoint destination = {};
};

struct RequestOptions {
  port::Port* port = nullptr;  ///< It outlives the outputs.
  /// The networks whose requests are answered; see default_allowed.
  std::vector<port::InterfaceAddress> allowed = {};
  /// For each client address. All of them together get ten times as many.
  std::uint32_t answers_per_second = 10'000;
};

struct SoupOptions {
  port::Endpoint listen = {};  ///< TCP, always on the kernel's stack. Port 0 picks a free one.
  std::vector<feed::soup::Credentials> credentials = {};  ///< With none, any login is accepted.
  std::uint32_t clients_max = 256;
  std::chrono::nanoseconds login_wait = std::chrono::seconds(30);
  std::chrono::nanoseconds silence_max = std::chrono::seconds(15);
};

struct OutputOptions {
  std::optional<MoldOptions> mold = {};
  std::optional<RequestOptions> requests = {};
  std::optional<SoupOptions> soup = {};
  /// Only the thread that polls the outputs may touch the ports, as with DPDK.
  bool ports_are_polled = false;
  /// A feed writes to the stream, so an empty one has no session until its first message.
  bool has_feed = false;
  std::chrono::nanoseconds heartbeat = std::chrono::seconds(1);
  Idle idle = Idle::adaptive;  ///< Of the MoldUDP64 sender. `spin` needs a core for it.
  std::filesystem::path dir = default_dir();  ///< The engine's.
  Log log = {};                               ///< By default, standard error.
  /// Each of the outputs' threads calls it first, such as to keep off the sequencer's CPU.
  std::function<void()> place_thread = {};
};

/// The largest message that every one of these outputs can carry, for
/// StreamOptions::publisher_payload_max.
[[nodiscard]] std::size_t payload_limit(const OutputOptions& options);

/// Throws Error if it would listen beyond loopback with no credentials, or admit nobody.
void check(const SoupOptions& options);

/// Loopback, and the port's own subnet if it has one.
[[nodiscard]] std::vector<port::InterfaceAddress> default_allowed(const port::Network& network,
                                                                  const port::Port& port);

/// The largest MoldUDP64 packet that the ports can all send, and that fits an MTU of 1500.
[[nodiscard]] std::size_t packet_limit(const OutputOptions& options);

}  // namespace fanwire::out
