#include "port/network.hpp"

#include <fmt/core.h>

namespace fanwire::port {
namespace {

std::string subnet_text(InterfaceAddress ip) {
  return fmt::format("{}/{}", address_text(ip.address), ip.prefix_bits);
}

void check_gateway(const NetworkOptions& options) {
  if (!options.ip) throw Error("--gateway needs --ip");
  if (options.gateway == options.ip->address || !options.ip->has_host(options.gateway)) {
    throw Error(fmt::format("the gateway {} is not another host of the subnet of --ip {}",
                            address_text(options.gateway), subnet_text(*options.ip)));
  }
}

}  // namespace

void check(const NetworkOptions& options) {
  constexpr std::uint16_t vlan_max = 4094;
  if (options.nic.empty()) {
    if (options.gateway != 0 || options.vlan || options.igmp_v2 || !options.verify_checksums ||
        !options.nic_timestamps) {
      throw Error(
          "the gateway, VLAN, IGMP version, checksums and timestamps can be set only with --nic; "
          "on sockets they are the kernel's");
    }
    return;
  }
  if (options.ip &&
      (!is_wire_host(options.ip->address) || !options.ip->has_host(options.ip->address))) {
    throw Error(
        fmt::format("--ip {} is not an address that a NIC can have", subnet_text(*options.ip)));
  }
  if (options.ports_max > device_ports_max) {
    throw Error(fmt::format("one NIC can carry {} lines, request ports and outputs, not {}",
                            device_ports_max, options.ports_max));
  }
  if (options.gateway != 0) check_gateway(options);
  if (options.vlan && (*options.vlan == 0 || *options.vlan > vlan_max)) {
    throw Error(fmt::format("VLAN {} is not from 1 to {}", *options.vlan, vlan_max));
  }
}

void check(const LineOptions& options) {
  if (options.source == 0) return;
  if (!options.destination.multicast()) {
    throw Error(fmt::format("{} is not a multicast group, so it cannot be joined for one source",
                            address_text(options.destination.address)));
  }
  if (is_group(options.source)) {
    throw Error(fmt::format("the source {} is a group, not a host", address_text(options.source)));
  }
}

void check(const SenderOptions& options) {
  if (options.local.multicast()) {
    throw Error(fmt::format("cannot send or answer from {}: it is a group, not this host's address",
                            address_text(options.local.address)));
  }
}

}  // namespace fanwire::port
