// A port on any DPDK device.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "port/dpdk_network.hpp"

namespace fanwire::port {

/// Whichever port is polled reads the device, and leaves the others' frames in their inboxes.
class DpdkPort final : public Port {
 public:
  /// The only port of a device that has no address. It takes the datagrams sent to `destination`
  /// (address 0 means any), or with none, all UDP. The device must outlive the port.
  explicit DpdkPort(DpdkDevice& device, std::optional<Endpoint> destination = {});
  /// For Network::open_line and open_sender.
  DpdkPort(DpdkNetwork& network, const LineOptions& wanted, std::uint8_t multicast_ttl);
  DpdkPort(const DpdkPort&) = delete;
  DpdkPort& operator=(const DpdkPort&) = delete;
  ~DpdkPort() override;

  std::span<const Datagram> receive() override;
  bool carry(Port& other, std::uint8_t line) override;
  /// While the link is down it takes nothing.
  std::size_t send(std::span<const Outgoing> datagrams) override;
  [[nodiscard]] Endpoint local() const override { return wanted_.destination; }
  /// A polled device cannot announce a frame, so an adaptive engine looks every millisecond, and
  /// less often once the line has been silent for longer than a feed's heartbeats allow.
  [[nodiscard]] Input::Wakeup wakeup() override;
  [[nodiscard]] PortCounters counters() override;
  [[nodiscard]] std::uint64_t dropped() const override;
  [[nodiscard]] bool link_up() const override;

 private:
  friend class DpdkNetwork;

  DpdkPort(std::unique_ptr<DpdkNetwork> owned, DpdkNetwork* shared, const LineOptions& wanted,
           std::uint8_t multicast_ttl);

  /// Without a branch, as lines take turns to be first in no order.
  [[nodiscard]] bool wants(const Datagram& datagram) const noexcept {
    const auto differs = [](std::uint32_t given, std::uint32_t wanted) {
      return (given ^ wanted) & (wanted != 0 ? ~0U : 0);
    };
    return (differs(datagram.destination.port, wanted_.destination.port) |
            differs(datagram.destination.address, wanted_.destination.address) |
            differs(datagram.source.address, wanted_.source)) == 0;
  }
  /// Whether it or a rider wants the datagram, whose line it sets.
  [[nodiscard]] bool claims(Datagram& datagram) const noexcept;
  /// True if another burst might not fit in its inbox.
  [[nodiscard]] bool crowded() const noexcept { return inbox_count_ + burst_max > inbox_.size(); }

  std::span<const Datagram> sort_burst(std::size_t count) noexcept;
  [[nodiscard]] std::size_t take_inbox() noexcept;
  void add_to_inbox(rte_mbuf* frame) noexcept;
  /// Deals with a frame that may not be this port's. True if it is.
  [[nodiscard]] bool keeps(rte_mbuf* frame, Bytes bytes, FrameKind kind,
                           Datagram& datagram) noexcept;
  [[nodiscard]] bool checksums_hold(const rte_mbuf& frame, const IpPacket& packet) const noexcept;
  void stamp() noexcept;
  Bytes join_segments(const rte_mbuf& frame, std::size_t index) noexcept;
  void release() noexcept;

  std::unique_ptr<DpdkNetwork> owned_;
  DpdkNetwork& network_;
  std::uint16_t device_id_;
  std::uint16_t held_ = 0;
  std::uint16_t inbox_count_ = 0;
  std::uint16_t vlan_;
  bool yields_ = false;  // To a port that names its datagrams more exactly.
  bool plain_ = false;   // What it or a rider wants is theirs, with no further test.
  std::uint8_t line_ = 0;
  bool verifies_;
  bool stamps_;
  LineOptions wanted_;
  std::vector<const DpdkPort*> riders_;  // Those that it carries.
  DpdkPort* carrier_ = this;
  PortCounters counters_;
  std::array<rte_mbuf*, burst_max> frames_{};
  std::array<Datagram, burst_max> datagrams_{};

  std::array<rte_mbuf*, inbox_frames_max> inbox_{};
  std::uint32_t patience_;  // How many more polls of other ports wait for a crowded inbox.
  DpdkTransmitter::Origin origin_;
  std::uint64_t frames_at_last_sleep_ = 0;
  std::uint64_t silent_sleeps_ = 0;
  // For frames that arrive in several buffers. They are rare, so its pages start untouched.
  std::unique_ptr<std::byte[]> joined_;
};

}  // namespace fanwire::port
