// A port on any DPDK device.
#pragma once

#include <array>
#include <memory>
#include <optional>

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
  /// A polled device cannot announce a frame, so an adaptive engine looks every millisecond, and
  /// less often once the line has been silent for longer than a feed's heartbeats allow.
  [[nodiscard]] Input::Wakeup wakeup() override;
  [[nodiscard]] PortCounters counters() override { return counters_; }
  [[nodiscard]] std::uint64_t dropped() const override;
  [[nodiscard]] bool link_up() const override;

 private:
  [[nodiscard]] bool wants(Endpoint destination) const noexcept;
  Bytes join_segments(const rte_mbuf& frame, std::size_t index) noexcept;
  void release() noexcept;

  std::uint16_t device_id_;
  std::uint16_t held_ = 0;
  Endpoint wanted_;
  PortCounters counters_;
  std::uint64_t frames_at_last_sleep_ = 0;
  std::uint64_t silent_sleeps_ = 0;
  std::array<rte_mbuf*, burst_max> frames_{};
  std::array<Datagram, burst_max> datagrams_{};
  // For frames that arrive in several buffers. They are rare, so its pages start untouched.
  std::unique_ptr<std::byte[]> joined_;
};

}  // namespace fanwire::port
