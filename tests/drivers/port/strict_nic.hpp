// A simulated NIC that is as strict as real ones. The linker puts it in place of DPDK's Ethernet
// calls (see meson.build), so the shipped code runs on it unchanged, with DPDK's own buffers.
#pragma once

#include <rte_ethdev.h>
#include <rte_timer.h>

#include <atomic>
#include <deque>
#include <map>
#include <random>
#include <set>

#include "test_frames.hpp"

namespace fanwire::port::testing {

/// What a kind of NIC offers. The models are after the drivers of those names, but not exact.
struct NicModel {
  enum class Filter : std::uint8_t { list, all_multicast, promiscuous, none };

  const char* name = "";
  std::uint64_t receive_offloads = 0;
  std::uint64_t send_offloads = 0;
  std::uint16_t descriptors = 0;  ///< The only size that its rings can have.
  Filter filter = Filter::none;
  bool link_interrupt = false;
  bool readable_clock = false;  ///< Then it ticks every 8 ns.
};

/// One exists at a time, and stands for any device that is opened meanwhile. It fails the test if
/// it is misused, or if a buffer has not come back to the pool when it is stopped.
struct StrictNic {
  static constexpr const char* device = "net_null0";

  explicit StrictNic(const NicModel& nic_model);
  StrictNic(const StrictNic&) = delete;
  StrictNic& operator=(const StrictNic&) = delete;
  ~StrictNic();

  /// A frame comes down the cable, `age` ago.
  void arrive(const std::string& frame, std::chrono::nanoseconds age = {});
  /// What has gone up the cable since the last call. Until then, frames keep their descriptors.
  Frames sent();
  void set_link(bool up);
  void raise(rte_eth_event_type event);

  const NicModel model;
  bool sends_in_part = false;  ///< Takes a random share of each burst.
  bool strips_tags = false;
  bool hung = false;  ///< Its watchdog, a timer as ena's is, then asks for a reset.
  int resets_to_refuse = 0;
  int numa_node = -1;
  rte_eth_stats stats{};
  std::atomic<bool> link_up = true;
  std::atomic<unsigned> link_looks = 0;

  // The rest is the driver's side.

  struct Sending {
    rte_mbuf* buffer = nullptr;
    std::string bytes;  ///< As they were when it was handed over.
  };

  std::uint16_t receive(rte_mbuf** buffers, std::uint16_t count);
  std::uint16_t prepare(rte_mbuf** buffers, std::uint16_t count) const;
  std::uint16_t send(rte_mbuf** buffers, std::uint16_t count);
  void refill();
  void free_sent(std::size_t count);
  void stop();
  [[nodiscard]] bool passes_filters(const std::string& frame) const;
  [[nodiscard]] std::uint64_t ticks(std::chrono::nanoseconds age = {}) const;

  rte_timer watchdog{};
  rte_eth_conf settings{};
  rte_mempool* pool = nullptr;
  std::atomic<bool> started = false;
  std::vector<rte_mbuf*> empty;
  std::deque<rte_mbuf*> filled;
  std::deque<Sending> sending;
  std::size_t completed = 0;  ///< Of `sending`, from the front.
  Frames cable;
  std::set<std::string> groups;
  std::set<std::uint16_t> vlans;
  bool all_multicast = false;
  bool promiscuous = false;
  std::map<rte_eth_event_type, std::pair<rte_eth_dev_cb_fn, void*>> callbacks;
  std::minstd_rand random{1};
};

}  // namespace fanwire::port::testing
