// Addresses that may be names. A name is looked up now, and only now. Both throw Error.
#pragma once

#include "port/endpoint.hpp"

namespace fanwire::port {

/// An IPv4 address or a name.
[[nodiscard]] std::uint32_t resolve_address(const std::string& host);
/// HOST:PORT.
[[nodiscard]] Endpoint resolve(std::string_view text);

}  // namespace fanwire::port
