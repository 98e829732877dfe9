// A path's MTU, as users give it.
#pragma once

#include <string>

#include "fanwire/types.hpp"

namespace fanwire::link {

/// The most that a datagram can carry on such a path. Throws Error if no link can use it.
[[nodiscard]] inline std::size_t datagram_bytes_within(std::size_t mtu) {
  constexpr std::size_t ip_and_udp_bytes = 28;
  if (mtu < 576 || mtu > 9000) {
    throw Error("the MTU must be from 576 to 9000, not " + std::to_string(mtu));
  }
  return mtu - ip_and_udp_bytes;
}

}  // namespace fanwire::link
