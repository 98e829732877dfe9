// A started DPDK Ethernet device, with one queue each way and a pool of its own.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "port/dpdk_link.hpp"
#include "port/frame.hpp"
#include "port/network.hpp"

// NOLINTBEGIN(readability-identifier-naming): DPDK's names.
struct rte_mempool;
struct rte_ring;
// NOLINTEND(readability-identifier-naming)

namespace fanwire::port {

// What a device's pool allows for, beside the driver's own queues.
inline constexpr std::size_t inbox_frames_max = 2 * burst_max;  ///< Each port's, beside its burst.
inline constexpr std::size_t waiting_frames_max = 512;  ///< For ARP, or for room to be sent.

/// What the device was found to do, of what was wanted.
struct DeviceFeatures {
  MacAddress mac{};
  bool sends_checksums = false;
  bool replays_capture = false;      ///< Whose checksums are whatever was recorded.
  bool on_kernel_interface = false;  ///< As af_xdp and af_packet are.
  /// The flag of a buffer that has a receive timestamp; 0 if none will.
  std::uint64_t timestamp_flag = 0;
  int timestamp_offset = 0;
};

/// The first device starts DPDK for the whole process, so make it before other threads. Virtual
/// devices need neither root nor huge pages. The caller's CPU affinity is left as it was.
class DpdkDevice {
 public:
  /// `arguments` is a PCI address or DPDK device arguments, such as "net_pcap0,rx_pcap=F".
  /// DPDK's own thread keeps off `polling_cpu`. Throws Error.
  explicit DpdkDevice(const std::string& arguments, std::optional<unsigned> polling_cpu = {});
  explicit DpdkDevice(const NetworkOptions& options);
  DpdkDevice(const DpdkDevice&) = delete;
  DpdkDevice& operator=(const DpdkDevice&) = delete;
  ~DpdkDevice();

  /// Sends the first of these datagrams, each in a frame of its own, and returns how many: at most
  /// burst_max, and fewer when the queue is full. Throws Error for one above the MTU, which
  /// a ring pair does not have.
  [[nodiscard]] std::size_t send(std::span<const Datagram> datagrams);

  /// Lets these groups through the device's address filter, and no longer those given before.
  /// Group 0 stands for all. Throws Error.
  void accept_multicast(std::vector<std::uint32_t> groups);

  /// Runs the driver's watchdog, and resets and restarts the device if that asks for it. Only the
  /// thread that polls the device may call it. False while it cannot be polled. Throws Error if it
  /// is gone for good.
  [[nodiscard]] bool keep_running();

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const DeviceFeatures& features() const noexcept { return features_; }
  [[nodiscard]] const DpdkLink& link() const noexcept { return *link_; }
  /// The clock of its timestamps, if it can be read.
  [[nodiscard]] std::optional<std::uint64_t> read_clock() const noexcept;

  // These two may be called from any thread.
  [[nodiscard]] NicCounters counters() const;
  [[nodiscard]] std::vector<NamedCounter> driver_counters() const;

  /// For calling DPDK directly, on queue 0.
  [[nodiscard]] std::uint16_t id() const noexcept { return id_; }
  [[nodiscard]] rte_mempool* pool() const noexcept { return pool_.get(); }

 private:
  friend class DpdkRingPair;
  struct FreePool {
    void operator()(rte_mempool* pool) const noexcept;
  };

  DpdkDevice(rte_ring* incoming, rte_ring* outgoing);
  void open();
  void start();
  void configure(const std::string& action);
  void set_filter(const std::vector<std::uint32_t>& groups);
  void warn_if_far() const;
  [[nodiscard]] int numa_node() const noexcept;
  [[nodiscard]] NicCounters counters_while_locked() const;
  void close() noexcept;

  std::string name_;
  std::uint16_t id_ = 0;
  bool in_process_ = false;
  bool on_pci_bus_ = false;
  NetworkOptions options_;
  DeviceFeatures features_;
  std::vector<std::uint32_t> groups_;
  bool promiscuous_ = false;
  unsigned starting_lcore_ = 0;
  std::unique_ptr<rte_mempool, FreePool> pool_;
  std::optional<DpdkLink> link_;

  mutable std::mutex control_;  // Keeps other threads' questions away from a reset.
  bool resetting_ = false;
  NicCounters before_reset_;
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
