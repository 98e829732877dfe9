#include "port/frame.hpp"

#include <algorithm>
#include <cassert>

namespace fanwire::port {
namespace {

void store_be16(std::span<std::byte> bytes, std::size_t offset, std::size_t value) noexcept {
  const std::uint16_t swapped = __builtin_bswap16(static_cast<std::uint16_t>(value));
  std::memcpy(&bytes[offset], &swapped, sizeof swapped);
}

void store_be32(std::span<std::byte> bytes, std::size_t offset, std::uint32_t value) noexcept {
  const std::uint32_t swapped = __builtin_bswap32(value);
  std::memcpy(&bytes[offset], &swapped, sizeof swapped);
}

void write_ethernet_header(std::span<std::byte> header, Endpoint destination) noexcept {
  constexpr MacAddress broadcast{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
  constexpr MacAddress locally_administered{0x02, 0, 0, 0, 0, 1};
  const MacAddress to = destination.multicast() ? group_mac(destination.address) : broadcast;
  std::memcpy(header.data(), to.data(), to.size());
  std::memcpy(&header[to.size()], locally_administered.data(), locally_administered.size());
  store_be16(header, 2 * to.size(), ether_type_ipv4);
}

void write_ipv4_header(std::span<std::byte> header, const Datagram& datagram) noexcept {
  constexpr std::uint32_t version_and_length = 0x4500;
  constexpr std::uint32_t do_not_fragment = 0x4000;
  constexpr std::uint32_t hops_and_protocol = 64 << 8 | ip_protocol_udp;
  constexpr std::uint64_t ones = 0xFFFF;
  const auto ip_bytes = static_cast<std::uint32_t>(ipv4_header_bytes_min + udp_header_bytes +
                                                   datagram.payload.size());
  // A ones' complement sum of 16-bit words is their sum modulo 0xFFFF.
  const std::uint64_t sum = std::uint64_t{datagram.source.address} + datagram.destination.address +
                            version_and_length + ip_bytes + do_not_fragment + hops_and_protocol;
  const auto checksum = static_cast<std::uint32_t>((ones - sum % ones) % ones);
  store_be32(header, 0, version_and_length << 16 | ip_bytes);
  store_be32(header, 4, do_not_fragment);
  store_be32(header, 8, hops_and_protocol << 16 | checksum);
  store_be32(header, 12, datagram.source.address);
  store_be32(header, 16, datagram.destination.address);
}

void write_udp_header(std::span<std::byte> header, const Datagram& datagram) noexcept {
  constexpr std::uint16_t no_checksum = 0;
  store_be16(header, 0, datagram.source.port);
  store_be16(header, 2, datagram.destination.port);
  store_be16(header, 4, udp_header_bytes + datagram.payload.size());
  store_be16(header, 6, no_checksum);
}

}  // namespace

MacAddress group_mac(std::uint32_t group) noexcept {
  const auto octet = [](std::uint32_t value) { return static_cast<std::uint8_t>(value); };
  return {0x01, 0x00, 0x5E, octet(group >> 16 & 0x7F), octet(group >> 8), octet(group)};
}

Bytes build_udp_frame(std::span<std::byte> space, const Datagram& datagram) noexcept {
  const std::size_t frame_bytes = udp_frame_bytes(datagram.payload.size());
  assert(datagram.payload.size() <= udp_payload_bytes_max && frame_bytes <= space.size());
  const std::span<std::byte> frame = space.first(frame_bytes);
  write_ethernet_header(frame, datagram.destination);
  write_ipv4_header(frame.subspan(ethernet_header_bytes), datagram);
  write_udp_header(frame.subspan(ethernet_header_bytes + ipv4_header_bytes_min), datagram);
  const std::span<std::byte> body = frame.subspan(udp_frame_header_bytes);
  std::fill(std::ranges::copy(datagram.payload, body.begin()).out, body.end(), std::byte{0});
  return frame;
}

}  // namespace fanwire::port
