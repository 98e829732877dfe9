// Finding the UDP datagram in a frame, and wrapping one in a frame.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "port/port.hpp"

namespace fanwire::port {

enum class LinkType : std::uint8_t {
  ethernet,
  linux_cooked,
  linux_cooked_v2,
  raw_ip,
  loopback,  ///< BSD's: a 4-byte address family, in either byte order.
};

enum class FrameKind : std::uint8_t { udp, other, fragment, cut_short, malformed };

inline constexpr std::size_t ethernet_header_bytes = 14;
inline constexpr std::size_t ipv4_header_bytes_min = 20;
inline constexpr std::size_t udp_header_bytes = 8;
inline constexpr std::size_t udp_frame_header_bytes =
    ethernet_header_bytes + ipv4_header_bytes_min + udp_header_bytes;
inline constexpr std::size_t udp_payload_bytes_max =
    65'535 - ipv4_header_bytes_min - udp_header_bytes;
inline constexpr std::uint16_t ether_type_ipv4 = 0x0800;
inline constexpr std::uint8_t ip_protocol_udp = 17;

namespace detail {

static_assert(std::endian::native == std::endian::little);

[[nodiscard]] inline std::uint16_t load_be16(Bytes bytes, std::size_t offset) noexcept {
  std::uint16_t value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return __builtin_bswap16(value);
}

[[nodiscard]] inline std::uint32_t load_be32(Bytes bytes, std::size_t offset) noexcept {
  std::uint32_t value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return __builtin_bswap32(value);
}

}  // namespace detail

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
  constexpr std::size_t tag_bytes = 4;
  const LinkHeader header = link_header(link);
  if (frame.size() <= header.bytes) return std::nullopt;
  NetworkLayer layer{.offset = header.bytes};
  if (!header.ether_type_offset) {
    if ((frame[layer.offset] >> 4) == std::byte{4}) layer.ether_type = ether_type_ipv4;
    return layer;
  }
  layer.ether_type = detail::load_be16(frame, *header.ether_type_offset);
  // 802.1Q, 802.1ad, and the outer tag of switches that predate it.
  while (layer.ether_type == 0x8100 || layer.ether_type == 0x88A8 || layer.ether_type == 0x9100) {
    if (frame.size() <= layer.offset + tag_bytes) return std::nullopt;
    layer.ether_type = detail::load_be16(frame, layer.offset + 2);
    layer.offset += tag_bytes;
  }
  return layer;
}

/// For FrameKind::udp, sets all of `datagram` but its time. Lengths come from the IP and UDP
/// headers, so padding and trailers are left out. Checksums are not checked: captures and virtual
/// links carry unfinished ones, and a NIC has checked the frame's own.
[[nodiscard, gnu::always_inline]] inline FrameKind parse_frame(LinkType link, Bytes frame,
                                                               Datagram& datagram) noexcept {
  const std::optional<NetworkLayer> layer = find_network_layer(link, frame);
  if (!layer) return FrameKind::cut_short;
  if (layer->ether_type != ether_type_ipv4) return FrameKind::other;

  const Bytes ip = frame.subspan(layer->offset);
  if (ip.size() < ipv4_header_bytes_min) return FrameKind::cut_short;
  const std::size_t header_bytes = (std::to_integer<std::size_t>(ip[0]) & 0xF) * 4;
  if ((ip[0] >> 4) != std::byte{4} || header_bytes < ipv4_header_bytes_min) {
    return FrameKind::malformed;
  }
  if (ip[9] != std::byte{ip_protocol_udp}) return FrameKind::other;
  constexpr std::uint16_t more_fragments_or_offset = 0x3FFF;
  if ((detail::load_be16(ip, 6) & more_fragments_or_offset) != 0) return FrameKind::fragment;
  const std::size_t ip_bytes = detail::load_be16(ip, 2);
  if (ip_bytes < header_bytes + udp_header_bytes) return FrameKind::malformed;
  if (ip_bytes > ip.size()) return FrameKind::cut_short;

  const Bytes udp = ip.subspan(header_bytes, ip_bytes - header_bytes);
  const std::size_t udp_bytes = detail::load_be16(udp, 4);
  if (udp_bytes < udp_header_bytes || udp_bytes > udp.size()) return FrameKind::malformed;
  datagram.payload = udp.subspan(udp_header_bytes, udp_bytes - udp_header_bytes);
  datagram.source = {detail::load_be32(ip, 12), detail::load_be16(udp, 0)};
  datagram.destination = {detail::load_be32(ip, 16), detail::load_be16(udp, 2)};
  return FrameKind::udp;
}

/// Counts a frame that gave no datagram. `snapped` says that only its start was captured.
inline void count_skipped(PortCounters& counters, FrameKind kind, bool snapped = false) noexcept {
  if (kind == FrameKind::fragment) {
    ++counters.fragments;
  } else if (kind == FrameKind::cut_short && snapped) {
    ++counters.snapped;
  } else if (kind == FrameKind::cut_short || kind == FrameKind::malformed) {
    ++counters.malformed;
  } else {
    ++counters.ignored;
  }
}

using MacAddress = std::array<std::uint8_t, 6>;

/// The Ethernet address of an IPv4 multicast group.
[[nodiscard]] MacAddress group_mac(std::uint32_t group) noexcept;

/// The size of the Ethernet frame for a payload, padded to Ethernet's minimum.
[[nodiscard]] constexpr std::size_t udp_frame_bytes(std::size_t payload_bytes) noexcept {
  constexpr std::size_t frame_bytes_min = 60;
  const std::size_t bytes = udp_frame_header_bytes + payload_bytes;
  return bytes < frame_bytes_min ? frame_bytes_min : bytes;
}

/// Writes an Ethernet frame at the start of `space`, which must hold udp_frame_bytes, and returns
/// it. It goes to the group's Ethernet address, or for unicast to the broadcast address.
Bytes build_udp_frame(std::span<std::byte> space, const Datagram& datagram) noexcept;

}  // namespace fanwire::port
