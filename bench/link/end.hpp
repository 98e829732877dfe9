// One side's way onto a round's network.
#pragma once

#include "harness/veth.hpp"
#include "port/network.hpp"

namespace fanwire::bench {

/// Where either side listens.
[[nodiscard]] inline port::Endpoint listener_at(const VethEnd& end) {
  return {port::parse_address(end.address), 40'000};
}

/// Enters the end's namespace, and opens its sockets or its AF_XDP device.
[[nodiscard]] inline std::unique_ptr<port::Network> open_end(const Veth& veth, const VethEnd& end,
                                                             const Path& path) {
  veth.enter(end);
  if (!path.xdp) return port::open_socket_network();
  // veth has no queue to busy-poll, so that would only add a system call to each empty look.
  return port::open_network({.nic = std::string("net_af_xdp0,busy_budget=0,iface=") + end.interface,
                             .ip = port::InterfaceAddress{listener_at(end).address, 24}});
}

}  // namespace fanwire::bench
