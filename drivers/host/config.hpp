// What a host runs, as plain data. The names are those of `fanwire serve`'s options.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cascade/node.hpp"
#include "fanwire/engine.hpp"
#include "fanwire/position.hpp"
#include "feed/soup.hpp"
#include "port/network.hpp"

namespace fanwire::feed {
class Decoder;
}  // namespace fanwire::feed

namespace fanwire::host {

/// A feed is lines, or a SoupBinTCP server, or files, or absent.
struct FeedConfig {
  std::vector<port::LineOptions> lines = {};
  std::optional<port::Endpoint> request = {};
  /// Makes the lines' decoder, for a protocol of your own; see feed::make_decoder.
  std::function<std::unique_ptr<feed::Decoder>()> decoder = {};
  // The defaults of these are in feed::FeedOptions.
  std::optional<std::chrono::nanoseconds> reorder_wait = {};
  std::optional<std::chrono::nanoseconds> request_wait = {};
  std::optional<std::uint32_t> request_tries = {};
  std::optional<std::chrono::nanoseconds> session_wait = {};
  std::optional<std::chrono::nanoseconds> silence_wait = {};

  std::optional<port::Endpoint> soup = {};
  std::optional<feed::soup::Credentials> credentials = {};

  std::vector<std::filesystem::path> files = {};
  /// A multiple of the recorded pace, by default 1. Infinity means as fast as possible.
  std::optional<double> speed = {};
  std::string filter = {};
  std::string date = {};

  [[nodiscard]] bool exists() const noexcept { return !lines.empty() || soup || !files.empty(); }
};

/// What is left empty has the default of out::OutputOptions.
struct OutputConfig {
  std::optional<port::Endpoint> mold = {};
  std::optional<std::uint8_t> mold_ttl = {};
  std::optional<port::Endpoint> mold_requests = {};
  std::vector<port::InterfaceAddress> mold_allow = {};
  std::optional<std::uint32_t> mold_request_rate = {};

  std::optional<port::Endpoint> soup = {};
  std::vector<feed::soup::Credentials> soup_credentials = {};
  std::optional<std::uint32_t> soup_clients = {};

  [[nodiscard]] bool uses_udp() const noexcept { return mold || mold_requests; }
  [[nodiscard]] bool exists() const noexcept { return uses_udp() || soup; }
};

/// With any addresses, the stream is a replica of the one that they serve under its name.
struct UpstreamConfig {
  std::vector<port::Endpoint> addresses = {};
  std::optional<Position> from = {};  ///< Where a new replica begins; by default the earliest.
};

struct StreamConfig {
  std::string name = {};
  StreamOptions options = {};
  FeedConfig feed = {};
  OutputConfig out = {};
  UpstreamConfig upstream = {};

  [[nodiscard]] bool is_relayed() const noexcept { return !upstream.addresses.empty(); }
  [[nodiscard]] bool uses_udp() const noexcept {
    return !feed.lines.empty() || out.uses_udp() || is_relayed();
  }
};

/// For serving other hosts. The secret is also that of every upstream.
struct LinkConfig {
  std::optional<port::Endpoint> listen = {};
  std::filesystem::path secret_file = {};
  bool open = false;
  std::optional<unsigned> cpu = {};     ///< Gives the gateway a thread of its own there.
  std::optional<std::size_t> mtu = {};  ///< Of the paths from upstream, if less than the port's.
};

struct HostConfig {
  EngineOptions engine = {};
  /// It carries all UDP. If nothing else uses a NIC, all that arrives is the first stream's feed.
  port::NetworkOptions network = {};
  std::vector<StreamConfig> streams = {};
  LinkConfig link = {};
  std::optional<port::Endpoint> metrics = {};
  /// The host is the origin of its streams in that cascade or, with none, a relay of its pool.
  std::optional<cascade::NodeOptions> cascade = {};
  StreamOptions carried = {};  ///< For the replicas that the cascade gives such a relay.
  /// Asked while files are examined, which can take minutes. If true, Host's constructor throws.
  std::function<bool()> give_up = {};
};

/// Fills in what `config` implies. Throws Error if settings contradict each other, or if one would
/// have no effect.
[[nodiscard]] HostConfig checked(HostConfig config);

}  // namespace fanwire::host
