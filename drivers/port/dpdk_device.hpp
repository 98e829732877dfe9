// A started DPDK Ethernet device, with one queue each way and a pool of its own.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "port/port.hpp"

struct rte_mempool;
struct rte_ring;

namespace fanwire::port {

/// The first device starts DPDK for the whole process, so make it before other threads. Virtual
/// devices need neither root nor huge pages. The caller's CPU affinity is left as it was.
class DpdkDevice {
 public:
  /// `arguments` is a PCI address or DPDK device arguments, such as "net_pcap0,rx_pcap=F".
  /// DPDK's own thread keeps off `polling_cpu`. Throws Error.
  explicit DpdkDevice(const std::string& arguments, std::optional<unsigned> polling_cpu = {});
  DpdkDevice(const DpdkDevice&) = delete;
  DpdkDevice& operator=(const DpdkDevice&) = delete;
  ~DpdkDevice();

  /// Sends the first of these datagrams, each in a frame of its own, and returns how many: at most
  /// burst_max, and fewer when the queue is full. Throws Error for one above the MTU, which
  /// a ring pair does not have.
  [[nodiscard]] std::size_t send(std::span<const Datagram> datagrams);

  /// Lets a multicast group through the device's address filter, or all groups if none is given.
  void accept_multicast(std::optional<std::uint32_t> group);

  /// For calling DPDK directly, on queue 0.
  [[nodiscard]] std::uint16_t id() const noexcept { return id_; }
  [[nodiscard]] rte_mempool* pool() const noexcept { return pool_.get(); }

 private:
  friend class DpdkRingPair;
  struct FreePool {
    void operator()(rte_mempool* pool) const noexcept;
  };

  DpdkDevice(rte_ring* incoming, rte_ring* outgoing);
  void start(bool on_pci_bus);
  void close() noexcept;

  std::string name_;
  std::uint16_t id_ = 0;
  bool in_process_ = false;
  std::unique_ptr<rte_mempool, FreePool> pool_;
};

/// Two devices of DPDK's ring driver, joined as by a cable, within this process. Each may belong to
/// a thread of its own. Nothing is dropped: a full ring refuses the sender.
class DpdkRingPair {
 public:
  explicit DpdkRingPair(std::optional<unsigned> polling_cpu = {});

  [[nodiscard]] DpdkDevice& sender() noexcept { return sender_; }
  [[nodiscard]] DpdkDevice& receiver() noexcept { return receiver_; }

 private:
  struct FreeRing {
    void operator()(rte_ring* ring) const noexcept;
  };
  using Ring = std::unique_ptr<rte_ring, FreeRing>;
  static Ring make_ring(std::optional<unsigned> polling_cpu);

  Ring forward_;
  Ring backward_;
  DpdkDevice sender_;
  DpdkDevice receiver_;
};

}  // namespace fanwire::port
