// What a host runs, as plain data. The names are those of `fanwire serve`'s options.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fanwire/engine.hpp"
#include "port/endpoint.hpp"

namespace fanwire::host {

/// A feed is live (an address, a NIC or both), or files, or absent.
struct FeedConfig {
  std::optional<port::Endpoint> address = {};
  std::string nic = {};  ///< A PCI address or DPDK device arguments. Empty means kernel sockets.
  std::optional<port::InterfaceAddress> ip = {};

  std::vector<std::filesystem::path> files = {};
  /// A multiple of the recorded pace, by default 1. Infinity means as fast as possible.
  std::optional<double> speed = {};
  std::string filter = {};
  std::string date = {};

  [[nodiscard]] bool live() const noexcept { return address || !nic.empty(); }
};

struct HostConfig {
  EngineOptions engine = {};
  std::vector<std::string> streams = {};  ///< The first takes the feed.
  StreamOptions stream = {};
  FeedConfig feed = {};
  /// Asked while files are examined, which can take minutes. If true, Host's constructor throws.
  std::function<bool()> give_up = {};
};

/// Adds `udp://ADDR:PORT` or a file's name to a feed. Throws Error.
void add_source(FeedConfig& feed, std::string_view text);

/// Throws Error if settings contradict each other, or if one would have no effect.
void check(const HostConfig& config);

}  // namespace fanwire::host
