#include "port/interfaces.hpp"

#include <ifaddrs.h>

#include <bit>
#include <memory>

#include "base/error.hpp"
#include "port/socket_address.hpp"

namespace fanwire::port {

std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) base::fail_errno("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, &freeifaddrs);
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    const int bits = std::popcount(address_in(entry->ifa_netmask));
    addresses.push_back({address_in(entry->ifa_addr), static_cast<unsigned>(bits)});
  }
  return addresses;
}

}  // namespace fanwire::port
