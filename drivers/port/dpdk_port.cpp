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

/// Asks for a frame's first lines where they usually are, without waiting to read where they are
/// from the buffer's header. The misses then overlap.
void prefetch(const rte_mbuf* frame) noexcept {
  const char* const usual = reinterpret_cast<const char*>(frame + 1) + RTE_PKTMBUF_HEADROOM;
  __builtin_prefetch(frame);
  __builtin_prefetch(usual);
  __builtin_prefetch(usual + RTE_CACHE_LINE_SIZE);
}

}  // namespace

DpdkPort::DpdkPort(DpdkDevice& device, std::optional<Endpoint> destination)
    : device_id_(device.id()),
      wanted_(destination.value_or(Endpoint{})),
      joined_(std::make_unique_for_overwrite<std::byte[]>(burst_max * frame_bytes_max)) {
  if (wanted_.multicast()) {
    device.accept_multicast(wanted_.address);
  } else if (wanted_.address == 0) {
    device.accept_multicast(std::nullopt);
  }
}

DpdkPort::~DpdkPort() { release(); }

std::span<const Datagram> DpdkPort::receive() {
  // The last burst is freed only now, after its messages have been delivered.
  if (held_ != 0) release();
  held_ = rte_eth_rx_burst(device_id_, 0, frames_.data(), burst_max);
  if (held_ == 0) return {};

  const std::span frames(frames_.data(), held_);
  std::ranges::for_each(frames, prefetch);
  counters_.frames += frames.size();
  std::size_t count = 0;
  for (const rte_mbuf* const frame : frames) {
    Bytes bytes(rte_pktmbuf_mtod(frame, const std::byte*), frame->data_len);
    if (frame->nb_segs != 1) [[unlikely]] {
      bytes = join_segments(*frame, count);
    }
    Datagram& datagram = datagrams_[count];
    const FrameKind kind = parse_frame(LinkType::ethernet, bytes, datagram);
    if (kind == FrameKind::udp && wants(datagram.destination)) [[likely]] {
      ++count;
    } else {
      count_skipped(counters_, kind);
    }
  }
  return {datagrams_.data(), count};
}

bool DpdkPort::wants(Endpoint destination) const noexcept {
  return (destination.port == wanted_.port || wanted_.port == 0) &&
         (destination.address == wanted_.address || wanted_.address == 0);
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
  const bool silent = std::exchange(frames_at_last_sleep_, counters_.frames) == counters_.frames;
  silent_sleeps_ = silent ? silent_sleeps_ + 1 : 0;
  return {.within = std::chrono::milliseconds(silent_sleeps_ <= short_sleeps_max ? 1 : 16)};
}

std::uint64_t DpdkPort::dropped() const {
  rte_eth_stats stats{};
  rte_eth_stats_get(device_id_, &stats);
  return stats.imissed + stats.ierrors + stats.rx_nombuf;
}

bool DpdkPort::link_up() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(device_id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

}  // namespace fanwire::port
