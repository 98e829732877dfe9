#include "port/ip_host.hpp"

namespace fanwire::port {

std::uint16_t vlan_of(Bytes frame, std::optional<std::uint16_t> stripped) noexcept {
  constexpr std::uint16_t id_bits = 0xFFF;  // The others are a priority.
  const std::optional<NetworkLayer> layer = find_network_layer(LinkType::ethernet, frame);
  const std::size_t tags = layer ? (layer->offset - ethernet_header_bytes) / vlan_tag_bytes : 0;
  if (tags == 0) return stripped.value_or(0) & id_bits;
  if (tags > 1 || stripped) return stacked_vlans;
  return load_big16(&frame[ethernet_header_bytes]) & id_bits;
}

IpHost::IpHost(const MacAddress& mac, const NetworkOptions& options, std::uint32_t seed,
               FrameSink& out)
    : station_{mac, options.ip.value_or(InterfaceAddress{}), options.vlan.value_or(0)},
      gateway_(options.gateway),
      arp_(station_, out),
      igmp_(station_, options.igmp_v2 ? 2 : 3, seed, out) {}

std::uint32_t IpHost::next_hop(std::uint32_t address) const noexcept {
  const InterfaceAddress& own = station_.ip;
  if (!is_wire_host(address) || address == own.address) return 0;
  if (!own.contains(address)) return gateway_;
  return own.has_host(address) ? address : 0;
}

bool IpHost::keep_route(std::uint32_t address, Instant now) noexcept {
  const std::uint32_t neighbour = next_hop(address);
  if (neighbour == 0 || station_.ip.address == 0) return false;
  arp_.keep(neighbour, now);
  return true;
}

Resolution IpHost::resolve(std::uint32_t address, Instant now) noexcept {
  if (is_group(address)) return {Reach::known, group_mac(address)};
  const std::uint32_t neighbour = next_hop(address);
  return neighbour != 0 ? arp_.resolve(neighbour, now) : Resolution{};
}

FrameKind IpHost::on_frame(Bytes frame, std::uint16_t vlan, Instant now) noexcept {
  const std::optional<NetworkLayer> layer = find_network_layer(LinkType::ethernet, frame);
  if (!layer) return FrameKind::cut_short;
  if (vlan != station_.vlan) return FrameKind::other;
  const Bytes rest = frame.subspan(layer->offset);
  if (layer->ether_type == ether_type_arp && station_.ip.address != 0) {
    return arp_.on_packet(rest, now);
  }
  if (layer->ether_type != ether_type_ipv4) return FrameKind::other;
  IpPacket packet;
  const FrameKind kind = parse_ip(rest, ip_protocol_igmp, packet);
  if (kind != FrameKind::whole) return kind == FrameKind::fragment ? FrameKind::other : kind;
  return ip_checksum_holds(packet) ? igmp_.on_packet(packet, now) : FrameKind::bad_checksum;
}

void IpHost::on_link_up(Instant now) noexcept {
  if (station_.ip.address != 0) arp_.on_link_up(now);
  igmp_.on_link_up(now);
}

void IpHost::on_timer(Instant now) noexcept {
  if (arp_.next_deadline() <= now) arp_.on_timer(now);
  if (igmp_.next_deadline() <= now) igmp_.on_timer(now);
}

}  // namespace fanwire::port
