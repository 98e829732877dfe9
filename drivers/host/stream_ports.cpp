#include "host/stream_ports.hpp"

#include <netinet/in.h>

#include "host/addresses.hpp"
#include "out/soup_server.hpp"

namespace fanwire::host {
namespace {

std::unique_ptr<port::Port> open_sender_to(port::Network& network, port::Endpoint peer,
                                           std::optional<std::uint8_t> ttl = {}) {
  network.keep_route(peer.address);
  // A port that speaks only to loopback cannot be reached from elsewhere.
  port::SenderOptions options{.local = {is_loopback(peer.address) ? INADDR_LOOPBACK : INADDR_ANY}};
  options.multicast_ttl = ttl.value_or(options.multicast_ttl);
  return network.open_sender(options);
}

}  // namespace

StreamPorts::StreamPorts(port::Network& carrier, const StreamConfig& config) : network(carrier) {
  const OutputConfig& out = config.out;
  if (out.soup) out::check_can_listen(*out.soup);
  for (const port::LineOptions& line : config.feed.lines) lines.push_back(carrier.open_line(line));
  // Before any port that picks a free number, which could be this one's.
  if (out.mold_requests) mold_requests = carrier.open_sender({.local = *out.mold_requests});
  if (config.feed.request) feed_request = open_sender_to(carrier, *config.feed.request);
  if (out.mold) mold = open_sender_to(carrier, *out.mold, out.mold_ttl);
  if (config.is_relayed()) {
    for (const port::Endpoint peer : config.upstream.addresses) carrier.keep_route(peer.address);
    upstream = carrier.open_sender({.bulk = true});
  }
}

const port::Port* StreamPorts::any() const noexcept {
  if (!lines.empty()) return lines.front().get();
  return (mold ? mold : mold_requests ? mold_requests : upstream).get();
}

std::size_t StreamPorts::count(const StreamConfig& config) {
  return config.feed.lines.size() + (config.feed.request ? 1 : 0) + (config.out.mold ? 1 : 0) +
         (config.out.mold_requests ? 1 : 0) + (config.is_relayed() ? 1 : 0);
}

}  // namespace fanwire::host
