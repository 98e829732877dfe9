#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace fanwire::port {

/// An IPv4 address and a UDP port, both in host byte order.
struct Endpoint {
  std::uint32_t address = 0;
  std::uint16_t port = 0;

  auto operator<=>(const Endpoint&) const = default;

  [[nodiscard]] constexpr bool multicast() const noexcept { return address >> 28 == 0xE; }
};

/// A host's own IPv4 address and the length of its network's prefix.
struct InterfaceAddress {
  std::uint32_t address = 0;
  unsigned prefix_bits = 32;

  [[nodiscard]] constexpr bool contains(std::uint32_t other) const noexcept {
    return std::uint64_t{address ^ other} >> (32 - prefix_bits) == 0;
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
