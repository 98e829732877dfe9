#include "port/dpdk_transmitter.hpp"

#include <rte_ethdev.h>

#include <algorithm>

#include "port/dpdk_runtime.hpp"

namespace fanwire::port {
namespace {

// The rest of waiting_frames_max is kept for ARP and IGMP.
constexpr std::size_t unresolved_frames_max = waiting_frames_max / 2;

std::span<std::byte> space_in(rte_mbuf& frame) noexcept {
  return {rte_pktmbuf_mtod(&frame, std::byte*), RTE_MBUF_DEFAULT_DATAROOM};
}

void set_length(rte_mbuf& frame, std::size_t bytes) noexcept {
  frame.pkt_len = frame.data_len = static_cast<std::uint16_t>(bytes);
}

bool fits(const Outgoing& datagram) noexcept {
  return datagram.payload.size() <= udp_payload_bytes_within_mtu && datagram.destination.port != 0;
}

}  // namespace

DpdkTransmitter::DpdkTransmitter(DpdkDevice& device) : device_(device) {
  unresolved_.reserve(unresolved_frames_max);
  ready_.reserve(waiting_frames_max);
}

DpdkTransmitter::~DpdkTransmitter() {
  flush();
  rte_pktmbuf_free_bulk(ready_.data(), static_cast<unsigned>(ready_.size()));
}

std::size_t DpdkTransmitter::send(std::span<const Outgoing> datagrams, Origin& origin, IpHost& host,
                                  Instant now) noexcept {
  dpdk::register_thread();
  std::size_t taken = 0;
  while (taken < datagrams.size() && device_.link().up() && flush()) {
    const std::span<const Outgoing> rest = datagrams.subspan(taken);
    std::array<Envelope, burst_max> envelopes;
    std::size_t ready = 0;
    Reach reach = Reach::known;
    // One burst serves many peers, since the driver's doorbell costs more than a frame.
    for (; ready < std::min(rest.size(), burst_max); ++ready) {
      const Endpoint to = rest[ready].destination;
      const Resolution resolution =
          fits(rest[ready]) ? host.resolve(to.address, now) : Resolution{};
      envelopes[ready] = {resolution.mac, host.station().mac, host.station().vlan};
      if (to.multicast()) envelopes[ready].ttl = origin.multicast_ttl;
      reach = resolution.reach;
      if (reach != Reach::known) break;
    }
    if (ready != 0) [[likely]] {
      const std::size_t count = send_now(rest.first(ready), origin, envelopes);
      taken += count;
      if (count < ready) break;
      continue;
    }
    if (reach == Reach::unreachable || !hold(rest.front(), origin, envelopes.front())) {
      if (reach == Reach::resolving && !origin.bulk) break;
      ++origin.unsent;
    }
    ++taken;
  }
  return taken;
}

std::size_t DpdkTransmitter::send_now(std::span<const Outgoing> datagrams, Origin& origin,
                                      std::span<const Envelope> envelopes) noexcept {
  std::array<rte_mbuf*, burst_max> frames;
  const auto count = static_cast<std::uint16_t>(datagrams.size());
  if (rte_pktmbuf_alloc_bulk(device_.pool(), frames.data(), count) != 0) return 0;
  std::uint16_t written = 0;
  while (written < count && write(*frames[written], datagrams[written], origin, envelopes[written]))
    ++written;
  const std::uint16_t sent = rte_eth_tx_burst(device_.id(), 0, frames.data(), written);
  if (sent == count) [[likely]] {
    return sent;
  }
  rte_pktmbuf_free_bulk(&frames[sent], count - sent);
  if (sent < written) return sent;
  ++origin.unsent;
  return sent + 1U;
}

bool DpdkTransmitter::hold(const Outgoing& datagram, Origin& origin,
                           const Envelope& envelope) noexcept {
  // A bulk port's silent peers leave room for the device's other ports.
  if (unresolved_.size() >= unresolved_frames_max / (origin.bulk ? 2 : 1)) return false;
  rte_mbuf* const frame = rte_pktmbuf_alloc(device_.pool());
  if (frame == nullptr) return false;
  if (write(*frame, datagram, origin, envelope)) {
    unresolved_.push_back({frame, datagram.destination.address, &origin});
  } else {
    rte_pktmbuf_free(frame);
    ++origin.unsent;
  }
  return true;
}

bool DpdkTransmitter::write(rte_mbuf& frame, const Outgoing& datagram, const Origin& origin,
                            const Envelope& envelope) const noexcept {
  const bool offloaded = device_.features().sends_checksums;
  set_length(frame, build_udp_frame(space_in(frame), envelope,
                                    {datagram.payload, origin.local, datagram.destination},
                                    offloaded ? Checksums::none : Checksums::ip_and_udp)
                        .size());
  if (!offloaded) return true;
  frame.ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM;
  frame.tx_offload =
      rte_mbuf_tx_offload(ethernet_header_bytes + (envelope.vlan != 0 ? vlan_tag_bytes : 0),
                          ipv4_header_bytes_min, udp_header_bytes, 0, 0, 0, 0);
  // Drivers that want the pseudo-header's sum in the frame put it there now.
  rte_mbuf* one = &frame;
  return rte_eth_tx_prepare(device_.id(), 0, &one, 1) == 1;
}

void DpdkTransmitter::transmit(Bytes bytes) noexcept {
  // All is said again when the link comes up. Room is kept for the frames that `settle` may add.
  if (!device_.link().up() || ready_.size() + unresolved_.size() >= waiting_frames_max) return;
  dpdk::register_thread();
  rte_mbuf* const frame = rte_pktmbuf_alloc(device_.pool());
  if (frame == nullptr) return;
  std::ranges::copy(bytes, space_in(*frame).begin());
  set_length(*frame, bytes.size());
  ready_.push_back(frame);
  flush();
}

void DpdkTransmitter::settle(IpHost& host, Instant now) noexcept {
  std::erase_if(unresolved_, [&](const Unresolved& waiting) {
    const Resolution resolution = host.resolve(waiting.address, now);
    if (resolution.reach == Reach::known) {
      store_little(&space_in(*waiting.frame)[0], resolution.mac);
      ready_.push_back(waiting.frame);
    } else if (resolution.reach == Reach::unreachable) {
      rte_pktmbuf_free(waiting.frame);
      ++waiting.origin->unsent;
    }
    return resolution.reach != Reach::resolving;
  });
  flush();
}

bool DpdkTransmitter::flush() noexcept {
  while (!ready_.empty()) {
    if (!device_.link().up()) return false;  // It may be in the middle of a reset.
    const auto count = static_cast<std::uint16_t>(std::min(ready_.size(), burst_max));
    const std::uint16_t sent = rte_eth_tx_burst(device_.id(), 0, ready_.data(), count);
    ready_.erase(ready_.begin(), ready_.begin() + sent);
    if (sent < count) return false;
  }
  return true;
}

void DpdkTransmitter::forget(const Origin& origin) noexcept {
  std::erase_if(unresolved_, [&](const Unresolved& waiting) {
    if (waiting.origin == &origin) rte_pktmbuf_free(waiting.frame);
    return waiting.origin == &origin;
  });
}

}  // namespace fanwire::port
