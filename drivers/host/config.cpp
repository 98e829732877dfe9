#include "host/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "host/addresses.hpp"
#include "host/link_options.hpp"
#include "host/output_options.hpp"
#include "link/mtu.hpp"

namespace fanwire::host {
namespace {

void require(bool holds, const char* refusal) {
  if (!holds) throw Error(refusal);
}

void check_is_host(std::optional<port::Endpoint> peer, std::string_view option) {
  if (peer && (peer->multicast() || peer->address == 0)) {
    throw Error(fmt::format("{} needs one host's address, not {}", option, to_string(*peer)));
  }
}

void check_line(const port::LineOptions& line, const port::NetworkOptions& network) {
  const port::Endpoint to = line.destination;
  port::check(line);
  if (network.ip && !to.multicast() && to.address != 0 && to.address != network.ip->address) {
    throw Error(fmt::format("the feed is sent to {}, which is neither a group nor --ip {}",
                            port::address_text(to.address),
                            port::address_text(network.ip->address)));
  }
}

void check_feed(const FeedConfig& feed, const port::NetworkOptions& network) {
  constexpr std::size_t lines_max = 'Z' - 'A' + 1;
  const bool has_lines = !feed.lines.empty();
  const bool has_files = !feed.files.empty();
  require(int{has_lines} + int{feed.soup.has_value()} + int{has_files} <= 1,
          "a stream has one feed: --feed udp://, soup:// and FILE do not go together");
  require(feed.lines.size() <= lines_max, "a feed has at most 26 lines");
  require(
      has_lines || !(feed.request || feed.reorder_wait || feed.session_wait || feed.silence_wait),
      "--feed-request, --reorder-wait, --session-wait and --silence-wait need --feed udp://");
  require(has_lines || !feed.decoder, "a decoder needs lines");
  require(feed.request || !(feed.request_wait || feed.request_tries),
          "--request-wait and --request-tries need --feed-request");
  require(feed.request_tries != 0U, "--request-tries must be above 0");
  require(feed.request_wait != std::chrono::nanoseconds(0), "--request-wait must be above 0");
  require(feed.soup || !feed.credentials, "--feed-credentials needs --feed soup://");
  require(has_files || (!feed.speed && feed.filter.empty() && feed.date.empty()),
          "--speed, --filter and --date need --feed FILE");
  for (const port::LineOptions& line : feed.lines) check_line(line, network);
  check_is_host(feed.request, "--feed-request");
  check_is_host(feed.soup, "--feed soup://");
}

void check_outputs(const OutputConfig& out) {
  require(!out.mold || out.mold->address != 0, "--mold-out needs a group or a host, not 0.0.0.0");
  require(!out.mold_ttl || (out.mold && out.mold->multicast()),
          "--mold-ttl needs --mold-out with a multicast group");
  require(out.mold_requests || (out.mold_allow.empty() && !out.mold_request_rate),
          "--mold-allow and --mold-request-rate need --mold-requests");
  require(out.mold_request_rate != 0U, "--mold-request-rate must be above 0");
  require(out.soup || (out.soup_credentials.empty() && !out.soup_clients),
          "--soup-credentials and --soup-clients need --soup");
  for (const auto& listener : {out.mold_requests, out.soup}) {
    require(!listener || !listener->multicast(),
            "--mold-requests and --soup listen on an address of this host, not on a group");
  }
  if (out.soup) out::check(soup_options(out));
}

void check_upstream(const StreamConfig& stream) {
  require(!stream.is_relayed() || !stream.feed.exists(),
          "a relay's messages come from --upstream, so it takes no --feed");
  require(stream.is_relayed() || !stream.upstream.from, "--upstream-from needs --upstream");
  for (const port::Endpoint address : stream.upstream.addresses)
    check_is_host(address, "--upstream");
}

void check_reach(port::Endpoint peer, const port::NetworkOptions& network) {
  if (is_loopback(peer.address)) {
    throw Error(fmt::format("--nic cannot reach {}, which is on loopback", to_string(peer)));
  }
  if (!peer.multicast() && !network.ip->contains(peer.address) && network.gateway == 0) {
    throw Error(
        fmt::format("{} is outside the subnet of --ip, so it needs --gateway", to_string(peer)));
  }
}

void check_listens_on_nic(std::optional<port::Endpoint> listener, std::string_view option,
                          const port::NetworkOptions& network) {
  if (listener && listener->address != 0 && listener->address != network.ip->address) {
    throw Error(fmt::format("with --nic, {} listens on --ip: give {}", option,
                            to_string(port::Endpoint{network.ip->address, listener->port})));
  }
}

void check_on_nic(const StreamConfig& stream, const port::NetworkOptions& network) {
  require(network.ip || !(stream.feed.request || stream.out.uses_udp()),
          "with --nic, --feed-request, --mold-out and --mold-requests need --ip to send from");
  require(network.ip || !stream.is_relayed(), "with --nic, --upstream needs --ip to send from");
  for (const auto& peer : {stream.feed.request, stream.out.mold}) {
    if (peer) check_reach(*peer, network);
  }
  for (const port::Endpoint peer : stream.upstream.addresses) check_reach(peer, network);
  check_listens_on_nic(stream.out.mold_requests, "--mold-requests", network);
}

void check_link(const HostConfig& config) {
  const LinkConfig& link = config.link;
  const bool has_nic = !config.network.nic.empty();
  const bool relays = std::ranges::any_of(config.streams, &StreamConfig::is_relayed);
  require(link.listen || !(link.open || link.cpu), "--open and --link-cpu need --listen");
  require(link.listen || relays || link.secret_file.empty(),
          "--secret-file needs --listen or --upstream");
  require(relays || config.streams.empty() || !link.mtu, "--mtu needs --upstream");
  if (link.mtu) static_cast<void>(link::datagram_bytes_within(*link.mtu));
  require(link.listen || !config.cascade, "--etcd needs --listen");
  require(!config.cascade || !relays,
          "--etcd announces an origin, so it takes no --upstream; see 'fanwire relay'");
  require(!config.metrics || !config.metrics->multicast(),
          "--metrics listens on an address of this host, not on a group");
  if (!link.listen) return;
  require(!link.listen->multicast(), "--listen needs an address of this host, not a group");
  require(!has_nic || config.network.ip, "with --nic, --listen needs --ip to answer from");
  if (has_nic) check_listens_on_nic(link.listen, "--listen", config.network);
  gateway::check(gateway_options(config), *link.listen);
  for (const StreamConfig& stream : config.streams) {
    require(std::ranges::count(stream.upstream.addresses, *link.listen) == 0,
            "--upstream is this relay's own --listen, which would be a loop");
  }
}

void check_stream(const StreamConfig& stream, const port::NetworkOptions& network) {
  fanwire::check(stream.options.retain);
  check_feed(stream.feed, network);
  check_outputs(stream.out);
  check_upstream(stream);
  if (!network.nic.empty()) check_on_nic(stream, network);
  require(
      std::ranges::count(stream.feed.lines, stream.out.mold, &port::LineOptions::destination) == 0,
      "--mold-out is the stream's own --feed");
}

bool receives_feed(const HostConfig& config) {
  return std::ranges::any_of(config.streams,
                             [](const StreamConfig& stream) { return !stream.feed.lines.empty(); });
}

void check_network_is_used(const HostConfig& config) {
  const port::NetworkOptions& network = config.network;
  const auto sends_mold = [](const StreamConfig& stream) { return stream.out.uses_udp(); };
  const bool receives = receives_feed(config);
  require(!network.ip || !network.nic.empty() || receives ||
              std::ranges::any_of(config.streams, sends_mold),
          "--ip needs --nic, --feed udp://, --mold-out or --mold-requests");
  require(receives || !network.igmp_v2, "--igmp-v2 needs --feed udp://");
}

void refuse_repeats(const std::vector<StreamConfig>& streams) {
  std::set<std::string> seen;
  const auto once = [&seen](const std::string& what) {
    if (!seen.insert(what).second) throw Error(what + " is named twice");
  };
  for (const auto& [name, options, feed, out, upstream] : streams) {
    check_stream_name(name);
    once(fmt::format("stream '{}'", name));
    for (const port::LineOptions& line : feed.lines) once(url_of(line));
    if (out.mold_requests) once(url_of({*out.mold_requests}));
    if (out.mold) once("--mold-out " + to_string(*out.mold));
    if (out.soup) once("--soup " + to_string(*out.soup));
  }
}

std::size_t count_ports(const HostConfig& config) {
  if (config.streams.empty()) return port::device_ports_max;  // The cascade will bring some.
  std::size_t ports = config.link.listen ? 1 : 0;
  for (const StreamConfig& stream : config.streams) ports += StreamPorts::count(stream);
  if (ports > port::device_ports_max) {
    throw Error(fmt::format("a NIC carries at most {} lines, request ports and outputs, not {}",
                            port::device_ports_max, ports));
  }
  return ports;
}

}  // namespace

HostConfig checked(HostConfig config) {
  require(!config.streams.empty() || config.cascade, "no stream is named");
  const port::NetworkOptions& network = config.network;
  port::check(network);
  check_link(config);
  if (!config.link.listen && std::ranges::none_of(config.streams, &StreamConfig::uses_udp)) {
    FeedConfig& first = config.streams.front().feed;
    if (!network.nic.empty()) {
      require(
          !first.exists(),
          "--nic carries only --feed udp://, --mold-out, --mold-requests, --listen and --upstream");
      first.lines.emplace_back();
    }
  }
  check_network_is_used(config);
  fanwire::check(config.carried.retain);
  refuse_repeats(config.streams);
  if (!network.nic.empty()) {
    config.network.ports_max = count_ports(config);
    // Stamps slow some NICs, and only a feed reads them.
    if (!receives_feed(config)) config.network.nic_timestamps = false;
  }
  for (StreamConfig& stream : config.streams) {
    try {
      check_stream(stream, network);
    } catch (const Error& error) {
      if (config.streams.size() == 1) throw;
      throw Error(fmt::format("stream {}: {}", stream.name, error.what()));
    }
    for (auto& [to, source] : stream.feed.lines) {
      if (network.ip && to.address == 0 && to.port != 0) to.address = network.ip->address;
    }
  }
  return config;
}

}  // namespace fanwire::host
