// All that makes a raw Ethernet port a host on an IPv4 network, beside UDP itself.
#pragma once

#include "port/arp.hpp"
#include "port/igmp.hpp"
#include "port/network.hpp"

namespace fanwire::port {

/// The VLAN of a frame that has more than one tag, which is nobody's.
inline constexpr std::uint16_t stacked_vlans = 0xFFFF;

/// 0 if it has none. `stripped` is a tag that the driver has taken out of the frame.
[[nodiscard]] std::uint16_t vlan_of(Bytes frame, std::optional<std::uint16_t> stripped) noexcept;

/// A state machine with no I/O or clock. Without an address it joins groups, but knows no ARP.
class IpHost {
 public:
  IpHost(const MacAddress& mac, const NetworkOptions& options, std::uint32_t seed, FrameSink& out);

  [[nodiscard]] const Station& station() const noexcept { return station_; }
  [[nodiscard]] Igmp& igmp() noexcept { return igmp_; }

  /// Keeps the way to a host resolved, used or not. False if there is none.
  [[nodiscard]] bool keep_route(std::uint32_t address, Instant now) noexcept;
  /// Where to send frames for a host or a group.
  [[nodiscard]] Resolution resolve(std::uint32_t address, Instant now) noexcept;

  /// Takes a frame that is not UDP, and says what to count it as.
  FrameKind on_frame(Bytes frame, std::uint16_t vlan, Instant now) noexcept;
  void on_link_up(Instant now) noexcept;
  void on_timer(Instant now) noexcept;
  [[nodiscard]] Instant next_deadline() const noexcept {
    return std::min(arp_.next_deadline(), igmp_.next_deadline());
  }

 private:
  /// The neighbour through which a host is reached: itself, the gateway, or 0 if there is none.
  [[nodiscard]] std::uint32_t next_hop(std::uint32_t address) const noexcept;

  Station station_;
  std::uint32_t gateway_;
  Arp arp_;
  Igmp igmp_;
};

}  // namespace fanwire::port
