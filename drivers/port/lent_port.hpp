// A port of a DPDK device, for use on another thread than the one that polls the device.
#pragma once

#include "port/ferry.hpp"

namespace fanwire::port {

/// The borrower may wait for the disk or work at length, and the owner only moves datagrams.
class LentPort final : public Port {
 public:
  /// The port must outlive it.
  explicit LentPort(Port& port);
  LentPort(const LentPort&) = delete;
  LentPort& operator=(const LentPort&) = delete;
  /// Sends what is still queued, so the owner must have stopped polling the device.
  ~LentPort() override;

  /// Makes the calling thread the owner, which must poll the result. Once the borrower has ended,
  /// the owner may send through this port itself, with no further poll.
  [[nodiscard]] Input& lend() noexcept;

  std::span<const Datagram> receive() override;
  std::size_t send(std::span<const Outgoing> datagrams) override;
  [[nodiscard]] std::size_t payload_bytes_max() const override;
  [[nodiscard]] Endpoint local() const override { return local_; }
  [[nodiscard]] Input::Wakeup wakeup() override;
  /// Only `unsent`.
  [[nodiscard]] PortCounters counters() override { return {.unsent = unsent_.value()}; }

 private:
  void drain();

  Port& port_;
  const Endpoint local_;
  std::atomic<std::thread::id> owner_;
  Bell bell_;
  std::size_t held_ = 0;
  std::array<Datagram, burst_max> burst_;
  alignas(128) Counter unsent_;
  Ferry ferry_;
};

}  // namespace fanwire::port
