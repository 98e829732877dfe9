// The sending half of a DPDK network. Every frame is one direct buffer of the device's own pool,
// and is never touched again once the driver has taken it.
#pragma once

#include <vector>

#include "port/dpdk_device.hpp"
#include "port/ip_host.hpp"

struct rte_mbuf;  // NOLINT(readability-identifier-naming): DPDK's name.

namespace fanwire::port {

class DpdkTransmitter final : public FrameSink {
 public:
  struct Origin {
    Endpoint local;
    std::uint8_t multicast_ttl = 1;
    bool bulk = false;  ///< See SenderOptions::bulk.
    std::uint64_t unsent = 0;
  };

  explicit DpdkTransmitter(DpdkDevice& device);
  DpdkTransmitter(const DpdkTransmitter&) = delete;
  DpdkTransmitter& operator=(const DpdkTransmitter&) = delete;
  ~DpdkTransmitter() override;

  /// As Port::send. `now` is used only to ask for a new neighbour.
  std::size_t send(std::span<const Outgoing> datagrams, Origin& origin, IpHost& host,
                   Instant now) noexcept;
  /// ARP and IGMP. They wait out a full queue, ahead of any datagram that comes later.
  void transmit(Bytes frame) noexcept override;

  /// Sends or drops the frames whose neighbour `host` has stopped looking for.
  void settle(IpHost& host, Instant now) noexcept;
  /// Offers the driver what it has refused. True if nothing is left.
  bool flush() noexcept;
  /// Drops what waits for a neighbour on behalf of a port that is closing.
  void forget(const Origin& origin) noexcept;

 private:
  struct Unresolved {
    rte_mbuf* frame = nullptr;
    std::uint32_t address = 0;
    Origin* origin = nullptr;
  };

  /// Deals with the first of `datagrams`, each in its own envelope, and says how many.
  std::size_t send_now(std::span<const Outgoing> datagrams, Origin& origin,
                       std::span<const Envelope> envelopes) noexcept;
  /// Keeps it until its neighbour is found. False if there is no room.
  bool hold(const Outgoing& datagram, Origin& origin, const Envelope& envelope) noexcept;
  /// False if the driver finds fault with it.
  [[nodiscard]] bool write(rte_mbuf& frame, const Outgoing& datagram, const Origin& origin,
                           const Envelope& envelope) const noexcept;

  DpdkDevice& device_;
  std::vector<Unresolved> unresolved_;
  std::vector<rte_mbuf*> ready_;
};

}  // namespace fanwire::port
