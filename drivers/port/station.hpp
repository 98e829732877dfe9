// What ARP and IGMP know of their host, and how they reach the wire. They have no I/O or clock.
#pragma once

#include "port/clock.hpp"
#include "port/frame.hpp"

namespace fanwire::port {

struct Station {
  MacAddress mac{};
  InterfaceAddress ip;     ///< Address 0 if it has none.
  std::uint16_t vlan = 0;  ///< 0 if it has none.
};

class FrameSink {
 public:
  virtual ~FrameSink() = default;
  /// The frame is valid only during the call.
  virtual void transmit(Bytes frame) noexcept = 0;
};

}  // namespace fanwire::port
