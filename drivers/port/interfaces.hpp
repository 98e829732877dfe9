#pragma once

#include <vector>

#include "port/endpoint.hpp"

namespace fanwire::port {

/// The IPv4 addresses of the kernel's interfaces. Throws Error.
[[nodiscard]] std::vector<InterfaceAddress> interface_addresses();

}  // namespace fanwire::port
