// A port on any DPDK device.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "port/dpdk_device.hpp"
#include "port/port.hpp"

struct rte_mbuf;

namespace fanwire::port {

class DpdkPort final : public Port {
 public:
  /// Takes the datagrams sent to `destination` (address 0 means any), or with none, all UDP.
  /// The device must outlive the port.
  explicit DpdkPort(DpdkDevice& device, std::optional<Endpoint> destination = {});
  DpdkPort(const DpdkPort&) = delete;
  DpdkPort& operator=(const DpdkPort&) = delete;
  ~DpdkPort() override;

  std::span<const Datagram> receive() override;
  /// A polled device cannot announce a frame, so an adaptive engine looks every millisecond.
  [[nodiscard]] Input::Wakeup wakeup() override;
  /// It may read the NIC's registers, so keep it off a busy path.
  [[nodiscard]] PortCounters counters() override;

 private:
  std::span<const Datagram> parse_burst() noexcept;
  Bytes join_segments(const rte_mbuf& frame, std::size_t& used) noexcept;
  void release() noexcept;

  std::uint16_t device_id_;
  std::uint16_t held_ = 0;
  Endpoint wanted_;
  Endpoint wanted_mask_;
  PortCounters counters_;
  std::array<rte_mbuf*, burst_max> frames_{};
  std::array<Datagram, burst_max> datagrams_{};
  std::vector<std::byte> joined_;  // Frames that arrived in several buffers.
};

}  // namespace fanwire::port
