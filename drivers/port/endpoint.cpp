#include "port/endpoint.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "fanwire/types.hpp"

namespace fanwire::port {
namespace {

std::optional<std::uint32_t> read_address(std::string_view text) {
  if (text == "localhost") return INADDR_LOOPBACK;
  in_addr address{};
  if (inet_pton(AF_INET, std::string(text).c_str(), &address) != 1) return std::nullopt;
  return ntohl(address.s_addr);
}

/// The number that follows the character at `separator`.
std::optional<std::uint16_t> read_number_after(std::string_view text, std::size_t separator) {
  if (separator == std::string_view::npos) return std::nullopt;
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + separator + 1, text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace

std::uint32_t parse_address(std::string_view text) {
  const auto address = read_address(text);
  if (!address) throw Error(fmt::format("'{}' is not an IPv4 address, such as 10.0.0.1", text));
  return *address;
}

Endpoint parse_endpoint(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto address = read_address(text.substr(0, colon));
  const auto port = read_number_after(text, colon);
  if (!address || !port || *port == 0) {
    throw Error(fmt::format(
        "'{}' is not an IPv4 address and a port from 1 to 65535, such as 233.54.12.111:26477",
        text));
  }
  return {*address, *port};
}

InterfaceAddress parse_interface_address(std::string_view text) {
  constexpr std::uint16_t address_bits = 32;
  const std::size_t slash = text.find('/');
  const auto address = read_address(text.substr(0, slash));
  const auto bits = slash == std::string_view::npos ? address_bits : read_number_after(text, slash);
  if (!address || !bits || *bits > address_bits) {
    throw Error(
        fmt::format("'{}' is not an IPv4 address and a prefix length, such as 10.0.0.2/24", text));
  }
  return {*address, *bits};
}

std::string address_text(std::uint32_t address) {
  return fmt::format("{}.{}.{}.{}", address >> 24, address >> 16 & 0xFF, address >> 8 & 0xFF,
                     address & 0xFF);
}

std::string to_string(Endpoint endpoint) {
  return fmt::format("{}:{}", address_text(endpoint.address), endpoint.port);
}

}  // namespace fanwire::port
