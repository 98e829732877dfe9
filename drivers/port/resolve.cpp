#include "port/resolve.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <cctype>

#include "fanwire/types.hpp"
#include "port/socket_address.hpp"

namespace fanwire::port {
namespace {

/// The resolver would take a mistyped address, such as 10.1.2, for another.
bool is_name(std::string_view host) {
  const std::string_view last_label = host.substr(host.rfind('.') + 1);
  return !last_label.starts_with("0x") &&
         std::ranges::any_of(last_label, [](unsigned char c) { return std::isalpha(c) != 0; });
}

std::uint32_t look_up(const std::string& name) {
  addrinfo hints{};
  hints.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    throw Error(fmt::format("cannot find an IPv4 address for '{}': {}", name, gai_strerror(error)));
  }
  const std::uint32_t address = address_in(found->ai_addr);
  freeaddrinfo(found);
  return address;
}

}  // namespace

std::uint32_t resolve_address(const std::string& host) {
  return is_name(host) ? look_up(host) : parse_address(host);
}

Endpoint resolve(std::string_view text) {
  if (text.find("://") != std::string_view::npos || text.find('@') != std::string_view::npos) {
    throw Error("expected HOST:PORT, with nothing before it");
  }
  const std::size_t colon = text.find(':');
  const std::string host(text.substr(0, colon));
  if (!is_name(host)) return parse_endpoint(text);
  if (colon == std::string_view::npos) {
    throw Error(fmt::format("'{}' has no port; write HOST:PORT", text));
  }
  return parse_endpoint(address_text(look_up(host)).append(text.substr(colon)));
}

}  // namespace fanwire::port
