// Endpoints as the kernel's sockets take and give them.
#pragma once

#include <netinet/in.h>

#include "port/endpoint.hpp"

namespace fanwire::port {

[[nodiscard]] inline sockaddr_in address_of(Endpoint endpoint) noexcept {
  return {AF_INET, htons(endpoint.port), {htonl(endpoint.address)}, {}};
}

[[nodiscard]] inline Endpoint endpoint_of(const sockaddr_in& address) noexcept {
  return {ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}

/// `address` must be of the family AF_INET.
[[nodiscard]] inline std::uint32_t address_in(const sockaddr* address) noexcept {
  return endpoint_of(*reinterpret_cast<const sockaddr_in*>(address)).address;
}

}  // namespace fanwire::port
