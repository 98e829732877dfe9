// Finding the UDP datagram in a frame, and wrapping one in a frame.
#pragma once

#include <array>

#include "port/byte_order.hpp"
#include "port/checksum.hpp"
#include "port/port.hpp"

namespace fanwire::port {

enum class LinkType : std::uint8_t {
  ethernet,
  linux_cooked,
  linux_cooked_v2,
  raw_ip,
  loopback,  ///< BSD's: a 4-byte address family, in either byte order.
};

enum class FrameKind : std::uint8_t {
  udp,
  whole = udp,  ///< The same, where another protocol was asked for.
  other,
  fragment,
  cut_short,
  malformed,
  bad_checksum,
};

inline constexpr std::size_t ethernet_header_bytes = 14;
inline constexpr std::size_t vlan_tag_bytes = 4;
inline constexpr std::size_t frame_bytes_min = 60;
inline constexpr std::size_t mtu_bytes = 1500;
inline constexpr std::size_t ipv4_header_bytes_min = 20;
inline constexpr std::size_t udp_header_bytes = 8;
inline constexpr std::size_t udp_frame_header_bytes =
    ethernet_header_bytes + ipv4_header_bytes_min + udp_header_bytes;
inline constexpr std::size_t udp_payload_bytes_max =
    65'535 - ipv4_header_bytes_min - udp_header_bytes;
inline constexpr std::size_t udp_payload_bytes_within_mtu =
    mtu_bytes - ipv4_header_bytes_min - udp_header_bytes;
inline constexpr std::uint16_t ether_type_ipv4 = 0x0800;
inline constexpr std::uint16_t ether_type_arp = 0x0806;
inline constexpr std::uint16_t ether_type_vlan = 0x8100;
inline constexpr std::uint8_t ip_protocol_igmp = 2;
inline constexpr std::uint8_t ip_protocol_udp = 17;

/// The shape of a link's header, before any VLAN tags.
struct LinkHeader {
  std::size_t bytes = 0;
  std::optional<std::size_t> ether_type_offset = {};
};

[[nodiscard]] constexpr LinkHeader link_header(LinkType link) noexcept {
  switch (link) {
    case LinkType::ethernet:
      return {ethernet_header_bytes, 12};
    case LinkType::linux_cooked:
      return {16, 14};
    case LinkType::linux_cooked_v2:
      return {20, 0};
    case LinkType::loopback:
      return {4};
    case LinkType::raw_ip:
      break;
  }
  return {};
}

/// What follows a frame's link header and VLAN tags.
struct NetworkLayer {
  std::size_t offset = 0;
  std::uint16_t ether_type = 0;  ///< 0 if the link has none and the packet is not IPv4.
};

/// Empty if the frame ends before its network layer starts.
[[nodiscard, gnu::always_inline]] inline std::optional<NetworkLayer> find_network_layer(
    LinkType link, Bytes frame) noexcept {
  const LinkHeader header = link_header(link);
  if (frame.size() <= header.bytes) return std::nullopt;
  NetworkLayer layer{.offset = header.bytes};
  if (!header.ether_type_offset) {
    if ((frame[layer.offset] >> 4) == std::byte{4}) layer.ether_type = ether_type_ipv4;
    return layer;
  }
  layer.ether_type = load_big16(&frame[*header.ether_type_offset]);
  // 802.1Q, 802.1ad, and the outer tag of switches that predate it.
  while (layer.ether_type == ether_type_vlan || layer.ether_type == 0x88A8 ||
         layer.ether_type == 0x9100) {
    if (frame.size() <= layer.offset + vlan_tag_bytes) return std::nullopt;
    layer.ether_type = load_big16(&frame[layer.offset + 2]);
    layer.offset += vlan_tag_bytes;
  }
  return layer;
}

struct IpPacket {
  Bytes header;
  Bytes body;  ///< Without the frame's padding and trailers.

  [[nodiscard]] std::uint32_t source() const noexcept { return load_big32(&header[12]); }
  [[nodiscard]] std::uint32_t destination() const noexcept { return load_big32(&header[16]); }
};

/// Gives FrameKind::whole, and sets `packet`, if `ip` starts with a packet of that protocol. UDP
/// and IGMP both have a header of 8 bytes, so a shorter body is malformed.
[[nodiscard, gnu::always_inline]] inline FrameKind parse_ip(Bytes ip, std::uint8_t protocol,
                                                            IpPacket& packet) noexcept {
  if (ip.size() < ipv4_header_bytes_min) return FrameKind::cut_short;
  const std::size_t header_bytes = (std::to_integer<std::size_t>(ip[0]) & 0xF) * 4;
  if ((ip[0] >> 4) != std::byte{4} || header_bytes < ipv4_header_bytes_min) {
    return FrameKind::malformed;
  }
  if (ip[9] != std::byte{protocol}) return FrameKind::other;
  constexpr std::uint16_t more_fragments_or_offset = 0x3FFF;
  if ((load_big16(&ip[6]) & more_fragments_or_offset) != 0) return FrameKind::fragment;
  const std::size_t ip_bytes = load_big16(&ip[2]);
  if (ip_bytes < header_bytes + udp_header_bytes) return FrameKind::malformed;
  if (ip_bytes > ip.size()) return FrameKind::cut_short;
  packet = {ip.first(header_bytes), ip.subspan(header_bytes, ip_bytes - header_bytes)};
  return FrameKind::whole;
}

/// For FrameKind::udp, sets `packet`, and all of `datagram` but its time. Lengths come from the IP
/// and UDP headers, so padding and trailers are left out. Checksums are not checked.
[[nodiscard, gnu::always_inline]] inline FrameKind parse_frame(LinkType link, Bytes frame,
                                                               IpPacket& packet,
                                                               Datagram& datagram) noexcept {
  const std::optional<NetworkLayer> layer = find_network_layer(link, frame);
  if (!layer) return FrameKind::cut_short;
  if (layer->ether_type != ether_type_ipv4) return FrameKind::other;
  const FrameKind kind = parse_ip(frame.subspan(layer->offset), ip_protocol_udp, packet);
  if (kind != FrameKind::whole) return kind;

  const Bytes udp = packet.body;
  const std::size_t udp_bytes = load_big16(&udp[4]);
  if (udp_bytes < udp_header_bytes || udp_bytes > udp.size()) return FrameKind::malformed;
  packet.body = udp.first(udp_bytes);
  datagram.payload = udp.subspan(udp_header_bytes, udp_bytes - udp_header_bytes);
  datagram.source = {packet.source(), load_big16(&udp[0])};
  datagram.destination = {packet.destination(), load_big16(&udp[2])};
  return FrameKind::udp;
}

[[nodiscard, gnu::always_inline]] inline FrameKind parse_frame(LinkType link, Bytes frame,
                                                               Datagram& datagram) noexcept {
  IpPacket packet;
  return parse_frame(link, frame, packet, datagram);
}

[[nodiscard, gnu::always_inline]] inline bool ip_checksum_holds(const IpPacket& packet) noexcept {
  // The usual length is spelled out, so that its loop unrolls.
  std::uint64_t sum = word_sum(packet.header.first(ipv4_header_bytes_min));
  if (packet.header.size() != ipv4_header_bytes_min) [[unlikely]] {
    sum = word_sum(packet.header);
  }
  return checksum_of(sum) == 0;
}

[[nodiscard]] inline bool has_udp_checksum(const IpPacket& packet) noexcept {
  return load_big16(&packet.body[6]) != 0;
}

/// For a packet that has one.
[[nodiscard]] bool udp_checksum_holds(const IpPacket& packet) noexcept;
/// True if the checksum is as Linux leaves it for a NIC to finish, which no virtual link does.
[[nodiscard]] bool udp_checksum_unfinished(const IpPacket& packet) noexcept;

/// Counts a frame that gave no datagram. `snapped` says that only its start was captured.
inline void count_skipped(PortCounters& counters, FrameKind kind, bool snapped = false) noexcept {
  if (kind == FrameKind::fragment) {
    ++counters.fragments;
  } else if (kind == FrameKind::cut_short && snapped) {
    ++counters.snapped;
  } else if (kind == FrameKind::cut_short || kind == FrameKind::malformed) {
    ++counters.malformed;
  } else if (kind == FrameKind::bad_checksum) {
    ++counters.bad_checksums;
  } else {
    ++counters.ignored;
  }
}

using MacAddress = std::array<std::uint8_t, 6>;

inline constexpr MacAddress broadcast_mac{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};

/// The Ethernet address of an IPv4 multicast group.
[[nodiscard]] MacAddress group_mac(std::uint32_t group) noexcept;

/// The size of the Ethernet frame for a payload, padded to Ethernet's minimum.
[[nodiscard]] constexpr std::size_t udp_frame_bytes(std::size_t payload_bytes,
                                                    std::uint16_t vlan = 0) noexcept {
  const std::size_t bytes =
      udp_frame_header_bytes + (vlan != 0 ? vlan_tag_bytes : 0) + payload_bytes;
  return bytes < frame_bytes_min ? frame_bytes_min : bytes;
}

/// What a frame's headers say, beside IP addresses and ports.
struct Envelope {
  MacAddress to{};
  MacAddress from{};
  std::uint16_t vlan = 0;  ///< 0 for no tag.
  std::uint8_t ttl = 64;
};

enum class Checksums : std::uint8_t { none, ip, ip_and_udp };

// Each of these writes an Ethernet frame at the start of `space`, which must hold it, and returns
// it. Checksums that are not asked for are left at 0.

Bytes build_udp_frame(std::span<std::byte> space, const Envelope& envelope,
                      const Datagram& datagram, Checksums checksums) noexcept;
/// For a cable with one listener: unicast goes to the broadcast address, and UDP has no checksum.
Bytes build_udp_frame(std::span<std::byte> space, const Datagram& datagram) noexcept;
Bytes build_arp_frame(std::span<std::byte> space, const Envelope& envelope, Bytes packet) noexcept;
/// With the Router Alert option and the precedence that RFC 3376 asks for.
Bytes build_igmp_frame(std::span<std::byte> space, const Envelope& envelope, std::uint32_t source,
                       std::uint32_t destination, Bytes message) noexcept;

}  // namespace fanwire::port
