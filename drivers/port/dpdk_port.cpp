#include "port/dpdk_port.hpp"

#include <rte_ethdev.h>

#include <algorithm>
#include <utility>

#include "port/dpdk_runtime.hpp"
#include "port/frame.hpp"

namespace fanwire::port {
namespace {

// The largest IP packet, with room for its link header and tags.
constexpr std::size_t frame_bytes_max = (std::size_t{64} << 10) + 64;
// Far more polls than any loop makes before it comes back to a port.
constexpr std::uint32_t patience_polls = 1024;

/// Asks for a frame's first lines where they usually are, without waiting to read where they are
/// from the buffer's header. The misses then overlap. GCC drops a call that does nothing else.
[[gnu::always_inline]] inline void prefetch(const rte_mbuf* frame) noexcept {
  const char* const usual = reinterpret_cast<const char*>(frame + 1) + RTE_PKTMBUF_HEADROOM;
  __builtin_prefetch(frame);
  __builtin_prefetch(usual);
  __builtin_prefetch(usual + RTE_CACHE_LINE_SIZE);
}

std::uint16_t vlan_of(const rte_mbuf& frame, Bytes bytes) noexcept {
  const bool stripped = (frame.ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0;
  return port::vlan_of(bytes, stripped ? std::optional(frame.vlan_tci) : std::nullopt);
}

}  // namespace

DpdkPort::DpdkPort(DpdkDevice& device, std::optional<Endpoint> destination)
    : DpdkPort(std::make_unique<DpdkNetwork>(device, NetworkOptions{}), nullptr,
               {destination.value_or(Endpoint{})}, SenderOptions{}.multicast_ttl) {}

DpdkPort::DpdkPort(DpdkNetwork& network, const LineOptions& wanted, std::uint8_t multicast_ttl)
    : DpdkPort(nullptr, &network, wanted, multicast_ttl) {}

DpdkPort::DpdkPort(std::unique_ptr<DpdkNetwork> owned, DpdkNetwork* shared,
                   const LineOptions& wanted, std::uint8_t multicast_ttl)
    : owned_(std::move(owned)),
      network_(owned_ ? *owned_ : *shared),
      device_id_(network_.device_.id()),
      vlan_(network_.host_.station().vlan),
      verifies_(network_.verify_checksums_),
      stamps_(network_.device_.features().timestamp_flag != 0),
      wanted_(wanted),
      patience_(patience_polls),
      origin_{{network_.host_.station().ip.address, wanted.destination.port}, multicast_ttl},
      joined_(std::make_unique_for_overwrite<std::byte[]>(burst_max * frame_bytes_max)) {
  network_.attach(*this);
}

DpdkPort::~DpdkPort() {
  release();
  rte_pktmbuf_free_bulk(inbox_.data(), inbox_count_);
  network_.detach(*this);
}

std::span<const Datagram> DpdkPort::receive() {
  // The last burst is freed only now, after its messages have been delivered.
  if (held_ != 0) release();
  network_.count_poll();
  if (inbox_count_ != 0) return sort_burst(take_inbox());
  if (network_.read_blocked_ && !network_.unblock()) [[unlikely]] {
    return {};
  }
  const std::uint16_t count = rte_eth_rx_burst(device_id_, 0, frames_.data(), burst_max);
  if (count == 0) return {};
  return sort_burst(count);
}

bool DpdkPort::carry(Port& other, std::uint8_t line) {
  auto* const rider = dynamic_cast<DpdkPort*>(&other);
  const bool is_free = rider != nullptr && rider != this && rider->carrier_ == rider &&
                       rider->riders_.empty() && carrier_ == this;
  if (!is_free || &rider->network_ != &network_) return false;
  riders_.push_back(rider);
  rider->carrier_ = this;
  rider->line_ = line;
  for (rte_mbuf* const frame : std::span(rider->inbox_).first(rider->inbox_count_)) {
    add_to_inbox(frame);
  }
  rider->inbox_count_ = 0;
  network_.arrange_ports();
  return true;
}

[[gnu::always_inline]] inline bool DpdkPort::claims(Datagram& datagram) const noexcept {
  unsigned takers = wants(datagram) ? 1 : 0;
  unsigned line = 0;
  for (const DpdkPort* const rider : riders_) {
    const unsigned takes = rider->wants(datagram) ? 1 : 0;
    takers += takes;
    line += takes * rider->line_;
  }
  datagram.line = static_cast<std::uint8_t>(line);
  return takers != 0;
}

std::span<const Datagram> DpdkPort::sort_burst(std::size_t count) noexcept {
  const std::span frames(frames_.data(), count);
  for (const rte_mbuf* const frame : frames) prefetch(frame);
  std::size_t kept = 0;
  for (rte_mbuf* const frame : frames) {
    Bytes bytes(rte_pktmbuf_mtod(frame, const std::byte*), frame->data_len);
    // A driver may have put it elsewhere than usual, as af_xdp does.
    __builtin_prefetch(bytes.data() + RTE_CACHE_LINE_SIZE);
    __builtin_prefetch(bytes.data() + std::min<std::size_t>(2 * RTE_CACHE_LINE_SIZE, bytes.size()));
    if (frame->nb_segs != 1) [[unlikely]] {
      bytes = join_segments(*frame, kept);
    }
    Datagram& datagram = datagrams_[kept];
    IpPacket packet;
    const FrameKind kind = parse_frame(LinkType::ethernet, bytes, packet, datagram);
    const bool plainly_ours = kind == FrameKind::udp && plain_ && claims(datagram);
    if (!plainly_ours && !keeps(frame, bytes, kind, datagram)) continue;
    if (verifies_ && !checksums_hold(*frame, packet)) [[unlikely]] {
      ++counters_.frames;
      ++counters_.bad_checksums;
      rte_pktmbuf_free(frame);
      continue;
    }
    frames_[kept++] = frame;
  }
  held_ = static_cast<std::uint16_t>(kept);
  counters_.frames += kept;
  if (stamps_) stamp();
  return {datagrams_.data(), kept};
}

bool DpdkPort::keeps(rte_mbuf* frame, Bytes bytes, FrameKind kind, Datagram& datagram) noexcept {
  const std::uint16_t vlan = vlan_of(*frame, bytes);
  DpdkPort* const owner = kind == FrameKind::udp && (vlan_ == 0 || vlan == vlan_)
                              ? network_.port_for(datagram)
                              : nullptr;
  if (owner != nullptr && owner->carrier_ == this) {
    datagram.line = owner->line_;
    return true;
  }
  dpdk::register_thread();
  if (owner != nullptr) {
    owner->carrier_->add_to_inbox(frame);
  } else {
    network_.on_other_frame(bytes, vlan, kind);
    rte_pktmbuf_free(frame);
  }
  return false;
}

[[gnu::always_inline]] inline bool DpdkPort::checksums_hold(const rte_mbuf& frame,
                                                            const IpPacket& packet) const noexcept {
  // The flags for "good" are also set when the data is vouched for in some other way. "Bad" is
  // checked again here, since some NICs say it of a datagram that has no checksum.
  if ((frame.ol_flags & RTE_MBUF_F_RX_IP_CKSUM_GOOD) == 0 && !ip_checksum_holds(packet)) {
    return false;
  }
  return !has_udp_checksum(packet) || (frame.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD) != 0 ||
         udp_checksum_holds(packet) ||
         (network_.device_.features().on_kernel_interface && udp_checksum_unfinished(packet));
}

void DpdkPort::stamp() noexcept {
  const DeviceFeatures& features = network_.device_.features();
  const TimeNs now = network_.wall_clock_.now();
  // The newest first, since it has waited least, and so says most about the NIC's clock.
  for (std::size_t index = held_; index-- != 0;) {
    const rte_mbuf* const frame = frames_[index];
    const auto* const ticks = RTE_MBUF_DYNFIELD(frame, features.timestamp_offset, std::uint64_t*);
    const bool stamped = (frame->ol_flags & features.timestamp_flag) != 0;
    datagrams_[index].time = stamped ? network_.nic_clock_.to_utc(*ticks, now) : now;
  }
}

void DpdkPort::add_to_inbox(rte_mbuf* frame) noexcept {
  if (inbox_count_ == inbox_.size()) {
    ++counters_.frames;
    ++counters_.overflowed;
    rte_pktmbuf_free(frame);
    return;
  }
  inbox_[inbox_count_++] = frame;
  if (crowded()) network_.read_blocked_ = true;
}

std::size_t DpdkPort::take_inbox() noexcept {
  const std::size_t count = std::min<std::size_t>(inbox_count_, burst_max);
  std::copy_n(inbox_.begin(), count, frames_.begin());
  std::copy(inbox_.begin() + count, inbox_.begin() + inbox_count_, inbox_.begin());
  inbox_count_ = static_cast<std::uint16_t>(inbox_count_ - count);
  patience_ = patience_polls;
  return count;
}

std::size_t DpdkPort::send(std::span<const Outgoing> datagrams) {
  if (origin_.local.address == 0) [[unlikely]] {
    origin_.unsent += datagrams.size();
    return datagrams.size();
  }
  network_.count_poll();
  return network_.transmitter_.send(datagrams, origin_, network_.host_, network_.now_);
}

Bytes DpdkPort::join_segments(const rte_mbuf& frame, std::size_t index) noexcept {
  const std::size_t size = std::min<std::size_t>(frame.pkt_len, frame_bytes_max);
  const void* const bytes = rte_pktmbuf_read(&frame, 0, static_cast<std::uint32_t>(size),
                                             &joined_[index * frame_bytes_max]);
  return {static_cast<const std::byte*>(bytes), size};
}

void DpdkPort::release() noexcept {
  dpdk::register_thread();
  rte_pktmbuf_free_bulk(frames_.data(), std::exchange(held_, 0));
}

Input::Wakeup DpdkPort::wakeup() {
  constexpr std::uint64_t short_sleeps_max = 2000;
  network_.do_chores();
  if (inbox_count_ != 0) return {.within = std::chrono::nanoseconds(0)};
  const bool silent = std::exchange(frames_at_last_sleep_, counters_.frames) == counters_.frames;
  silent_sleeps_ = silent ? silent_sleeps_ + 1 : 0;
  return {.within = std::chrono::milliseconds(silent_sleeps_ <= short_sleeps_max ? 1 : 16)};
}

PortCounters DpdkPort::counters() {
  counters_.unsent = origin_.unsent;
  return counters_;
}

std::uint64_t DpdkPort::dropped() const { return network_.device_.counters().dropped; }
bool DpdkPort::link_up() const { return network_.device_.link().up(); }

}  // namespace fanwire::port
