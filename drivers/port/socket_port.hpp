// A port on a kernel UDP socket.
#pragma once

#include <memory>

#include "port/port.hpp"

namespace fanwire::port {

struct SocketOptions {
  Endpoint destination;  ///< A group to join, or an address of this host. Port 0 picks a free one.
  /// The address of the interface for groups, in and out. With 0, the routing table picks it.
  std::uint32_t interface_address = 0;
  std::size_t buffer_bytes = std::size_t{64} << 20;  ///< Asked of the kernel, which may give less.
  std::uint32_t source = 0;                          ///< Joins the group for this sender only.
  std::uint8_t multicast_ttl = 1;
  bool bulk = false;  ///< See SenderOptions::bulk.
};

class SocketPort final : public Port {
 public:
  /// Throws Error.
  explicit SocketPort(const SocketOptions& options);
  ~SocketPort() override;

  std::span<const Datagram> receive() override;
  std::size_t send(std::span<const Outgoing> datagrams) override;
  [[nodiscard]] Endpoint local() const override { return destination(); }
  [[nodiscard]] Input::Wakeup wakeup() override;
  [[nodiscard]] PortCounters counters() override;
  [[nodiscard]] std::uint64_t dropped() const override;

  [[nodiscard]] Endpoint destination() const noexcept;
  /// What the kernel gave of SocketOptions::buffer_bytes.
  [[nodiscard]] std::size_t buffer_bytes() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::port
