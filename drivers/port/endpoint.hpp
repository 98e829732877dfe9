#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace fanwire::port {

[[nodiscard]] constexpr bool is_group(std::uint32_t address) noexcept {
  return address >> 28 == 0xE;
}

/// False for groups, broadcast, loopback and 0.0.0.0/8, which name no one host on a wire.
[[nodiscard]] constexpr bool is_wire_host(std::uint32_t address) noexcept {
  const std::uint32_t first = address >> 24;
  return first != 0 && first != 127 && !is_group(address) && address != ~std::uint32_t{0};
}

/// An IPv4 address and a UDP port, both in host byte order.
struct Endpoint {
  std::uint32_t address = 0;
  std::uint16_t port = 0;

  auto operator<=>(const Endpoint&) const = default;

  [[nodiscard]] constexpr bool multicast() const noexcept { return is_group(address); }
};

/// A host's own IPv4 address and the length of its network's prefix.
struct InterfaceAddress {
  std::uint32_t address = 0;
  unsigned prefix_bits = 32;

  [[nodiscard]] constexpr bool contains(std::uint32_t other) const noexcept {
    return std::uint64_t{address ^ other} >> (32 - prefix_bits) == 0;
  }

  /// False for the subnet's first and last address, unless it has only two (RFC 3021).
  [[nodiscard]] constexpr bool has_host(std::uint32_t other) const noexcept {
    if (prefix_bits > 30) return contains(other);
    const std::uint32_t host_bits = ~std::uint32_t{0} >> prefix_bits;
    return contains(other) && (other & host_bits) != 0 && (other & host_bits) != host_bits;
  }
};

/// Reads "10.0.0.1". Throws Error.
[[nodiscard]] std::uint32_t parse_address(std::string_view text);
/// Reads "233.54.12.111:26477". Throws Error.
[[nodiscard]] Endpoint parse_endpoint(std::string_view text);
/// Reads "10.0.0.2/24" or "10.0.0.2". Throws Error.
[[nodiscard]] InterfaceAddress parse_interface_address(std::string_view text);

[[nodiscard]] std::string address_text(std::uint32_t address);
/// As in "233.54.12.111:26477".
[[nodiscard]] std::string to_string(Endpoint endpoint);

}  // namespace fanwire::port
