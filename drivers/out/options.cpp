#include "out/options.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include "feed/mold.hpp"
#include "port/datagram_queue.hpp"

namespace fanwire::out {
namespace {

constexpr port::InterfaceAddress loopback{INADDR_LOOPBACK, 8};

}  // namespace

std::size_t packet_limit(const OutputOptions& options) {
  std::size_t limit = port::DatagramQueue::payload_bytes_max;
  if (options.mold) limit = std::min(limit, options.mold->port->payload_bytes_max());
  if (options.requests) limit = std::min(limit, options.requests->port->payload_bytes_max());
  return limit;
}

std::size_t payload_limit(const OutputOptions& options) {
  if (options.mold || options.requests) {
    return packet_limit(options) - feed::mold::header_bytes - feed::length_bytes;
  }
  return options.soup ? feed::soup::payload_bytes_max : payload_bytes_max;
}

void check(const SoupOptions& options) {
  if (options.clients_max == 0) throw Error("a SoupBinTCP server must admit at least one client");
  if (options.credentials.empty() && !loopback.contains(options.listen.address)) {
    throw Error(fmt::format(
        "SoupBinTCP on {} reaches beyond loopback, so it needs credentials (--soup-credentials)",
        to_string(options.listen)));
  }
}

std::vector<port::InterfaceAddress> default_allowed(const port::Network& network,
                                                    const port::Port& port) {
  std::vector<port::InterfaceAddress> allowed = {loopback};
  if (const auto subnet = network.subnet_of(port.local().address)) allowed.push_back(*subnet);
  return allowed;
}

}  // namespace fanwire::out
