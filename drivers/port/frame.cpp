#include "port/frame.hpp"

#include <algorithm>
#include <bit>
#include <cassert>

namespace fanwire::port {
namespace {

using Space = std::span<std::byte>;

/// Returns the space that follows it.
Space write_ethernet_header(Space space, const Envelope& envelope, std::uint16_t type) noexcept {
  store_little(&space[0], envelope.to);
  store_little(&space[6], envelope.from);
  if (envelope.vlan != 0) {
    store_big(&space[12], ether_type_vlan, 2);
    store_big(&space[14], envelope.vlan, 2);
    space = space.subspan(vlan_tag_bytes);
  }
  store_big(&space[12], type, 2);
  return space.subspan(ethernet_header_bytes);
}

struct IpHeader {
  std::uint32_t source = 0;
  std::uint32_t destination = 0;
  std::uint8_t protocol = 0;
  std::uint8_t ttl = 0;
  std::uint8_t service = 0;
  std::uint32_t option = 0;  ///< 0 for none.
  std::size_t body_bytes = 0;
  bool summed = true;
};

/// Returns the space that follows it. The sum is taken from the fields, since loading what has just
/// been stored would stall.
[[gnu::always_inline]] inline Space write_ipv4_header(Space space, const IpHeader& ip) noexcept {
  constexpr std::uint32_t do_not_fragment = 0x4000;
  const std::uint32_t words = ip.option != 0 ? 6 : 5;
  const std::uint32_t first = (0x40 | words) << 24 | std::uint32_t{ip.service} << 16 |
                              static_cast<std::uint32_t>(4 * words + ip.body_bytes);
  const std::uint32_t third = std::uint32_t{ip.ttl} << 24 | std::uint32_t{ip.protocol} << 16;
  const std::uint64_t sum =
      std::uint64_t{first} + do_not_fragment + third + ip.source + ip.destination + ip.option;
  store_big(&space[0], first, 4);
  store_big(&space[4], do_not_fragment, 4);
  store_big(&space[8], third | (ip.summed ? checksum_of(word_sum(sum)) : 0U), 4);
  store_big(&space[12], ip.source, 4);
  store_big(&space[16], ip.destination, 4);
  if (ip.option != 0) store_big(&space[20], ip.option, 4);
  return space.subspan(4 * words);
}

/// Puts `body` at `rest`, pads the frame that starts at `space`, and returns it.
Bytes finish_frame(Space space, Space rest, Bytes body) noexcept {
  assert(body.size() <= rest.size() && frame_bytes_min <= space.size());
  std::copy(body.begin(), body.end(), rest.begin());  // GCC 12 makes ranges::copy a loop here.
  const std::size_t bytes = space.size() - rest.size() + body.size();
  if (bytes >= frame_bytes_min) return space.first(bytes);
  std::ranges::fill(space.first(frame_bytes_min).subspan(bytes), std::byte{0});
  return space.first(frame_bytes_min);
}

std::uint64_t pseudo_header_sum(std::uint32_t source, std::uint32_t destination,
                                std::size_t udp_bytes) noexcept {
  return word_sum(std::uint64_t{source} + destination + ip_protocol_udp + udp_bytes);
}

std::uint64_t pseudo_header_sum(const IpPacket& packet) noexcept {
  return pseudo_header_sum(packet.source(), packet.destination(), packet.body.size());
}

std::uint16_t udp_checksum(const Datagram& datagram, std::size_t udp_bytes) noexcept {
  const std::uint16_t checksum = checksum_of(
      pseudo_header_sum(datagram.source.address, datagram.destination.address, udp_bytes) +
      word_sum(udp_bytes + datagram.source.port + datagram.destination.port) +
      word_sum(datagram.payload));
  return checksum != 0 ? checksum : 0xFFFF;  // 0 would mean that there is none.
}

}  // namespace

bool udp_checksum_holds(const IpPacket& packet) noexcept {
  return checksum_of(pseudo_header_sum(packet) + word_sum(packet.body)) == 0;
}

bool udp_checksum_unfinished(const IpPacket& packet) noexcept {
  return (checksum_of(pseudo_header_sum(packet)) ^ load_big16(&packet.body[6])) == 0xFFFF;
}

MacAddress group_mac(std::uint32_t group) noexcept {
  // Built byte by byte, it would be loaded whole, and wait for every store of the last frame.
  std::array<std::byte, sizeof(MacAddress)> mac{};
  store_big(mac.data(), 0x01'00'5E'00'00'00U | (group & 0x7F'FFFF), mac.size());
  return std::bit_cast<MacAddress>(mac);
}

Bytes build_udp_frame(Space space, const Envelope& envelope, const Datagram& datagram,
                      Checksums checksums) noexcept {
  assert(datagram.payload.size() <= udp_payload_bytes_max);
  const std::size_t udp_bytes = udp_header_bytes + datagram.payload.size();
  const Space udp = write_ipv4_header(write_ethernet_header(space, envelope, ether_type_ipv4),
                                      {.source = datagram.source.address,
                                       .destination = datagram.destination.address,
                                       .protocol = ip_protocol_udp,
                                       .ttl = envelope.ttl,
                                       .body_bytes = udp_bytes,
                                       .summed = checksums != Checksums::none});
  store_big(&udp[0], datagram.source.port, 2);
  store_big(&udp[2], datagram.destination.port, 2);
  store_big(&udp[4], udp_bytes, 2);
  store_big(&udp[6], checksums == Checksums::ip_and_udp ? udp_checksum(datagram, udp_bytes) : 0, 2);
  return finish_frame(space, udp.subspan(udp_header_bytes), datagram.payload);
}

Bytes build_udp_frame(Space space, const Datagram& datagram) noexcept {
  constexpr MacAddress locally_administered{0x02, 0, 0, 0, 0, 1};
  const Endpoint to = datagram.destination;
  return build_udp_frame(
      space, {to.multicast() ? group_mac(to.address) : broadcast_mac, locally_administered},
      datagram, Checksums::ip);
}

Bytes build_arp_frame(Space space, const Envelope& envelope, Bytes packet) noexcept {
  return finish_frame(space, write_ethernet_header(space, envelope, ether_type_arp), packet);
}

Bytes build_igmp_frame(Space space, const Envelope& envelope, std::uint32_t source,
                       std::uint32_t destination, Bytes message) noexcept {
  constexpr std::uint8_t internetwork_control = 0xC0;
  constexpr std::uint32_t router_alert = 0x9404'0000;
  const Space rest = write_ipv4_header(write_ethernet_header(space, envelope, ether_type_ipv4),
                                       {.source = source,
                                        .destination = destination,
                                        .protocol = ip_protocol_igmp,
                                        .ttl = envelope.ttl,
                                        .service = internetwork_control,
                                        .option = router_alert,
                                        .body_bytes = message.size()});
  return finish_frame(space, rest, message);
}

}  // namespace fanwire::port
