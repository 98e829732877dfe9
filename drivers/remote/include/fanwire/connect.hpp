// Reaching streams on other hosts; docs/remote.md is the manual.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fanwire/remote.hpp"

namespace fanwire {
namespace port {
class Network;
class Port;
}  // namespace port

/// Names the addresses to try, best first, each as HOST:PORT. It is called at each attempt to
/// connect, on the thread that polls, so it must not wait. With none, it is soon called again.
using FindAddresses = std::function<std::vector<std::string>(std::string_view stream)>;

struct ConnectOptions {
  /// Holds the secret of `serve --secret-file`. With none, nothing is encrypted.
  std::filesystem::path secret_file = {};

  /// Subscribing and asking wait this long for an address to answer, and then throw.
  std::chrono::nanoseconds timeout = std::chrono::seconds(3);
  /// Subscribing returns at once instead. What keeps it from being served comes as `engine_lost`,
  /// and it goes on trying, as one that has been served always does.
  bool keep_trying = false;
  /// A peer that has been of no use for this long, plus its round trips, is left for another.
  std::chrono::nanoseconds failover = std::chrono::milliseconds(300);
  /// Goes to no address but its own, as when one copy is checked. History that they no longer hold
  /// is then a gap, instead of coming from their upstream.
  bool stay = false;
  /// For a path that carries less than the port does, as a tunnel may: from 576 to 9000.
  std::size_t mtu = 9000;

  /// Carries the datagrams instead of kernel sockets: see port::open_network for DPDK. Whatever
  /// uses one DPDK device must do so from one thread at a time.
  std::shared_ptr<port::Network> network = {};
  /// Or else, gives each poller and each question a port of the caller's own.
  std::function<std::unique_ptr<port::Port>()> open_port = {};
  /// Instead of the steady clock, as for a simulated port. Subscribing and asking wait by it.
  std::function<std::chrono::nanoseconds()> clock = {};

  Log log = {};  ///< Told of each move between addresses, and why. By default nobody is.
};

/// The addresses are of copies of the same streams, such as an origin and its relays, best first.
/// Nothing is sent until it is used. Throws Error for a bad address or secret file.
[[nodiscard]] std::shared_ptr<Remote> connect(const std::vector<std::string>& addresses,
                                              const ConnectOptions& options = {});
[[nodiscard]] std::shared_ptr<Remote> connect_through(FindAddresses find,
                                                      const ConnectOptions& options = {});

}  // namespace fanwire
