#pragma once

#include <string_view>

namespace fanwire::port {

/// What DPDK's device arguments stand for: the kernel interface that they name, if any, and
/// otherwise the PCI address or virtual device with which they begin.
[[nodiscard]] inline std::string_view nic_name(std::string_view arguments) {
  for (const std::string_view key : {",iface=", ",rx_iface="}) {
    if (const std::size_t at = arguments.find(key); at != std::string_view::npos) {
      arguments.remove_prefix(at + key.size());
      break;
    }
  }
  return arguments.substr(0, arguments.find(','));
}

}  // namespace fanwire::port
