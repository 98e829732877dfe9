#include "port/dpdk_device.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_pci.h>
#include <sys/mman.h>

#include <algorithm>
#include <set>
#include <thread>
#include <vector>

#include "port/dpdk_runtime.hpp"
#include "port/frame.hpp"

namespace fanwire::port {
namespace {

// The af_xdp driver holds this many buffers for receiving, whatever it is asked for.
constexpr std::uint16_t receive_descriptors = 2048;
constexpr std::uint16_t send_descriptors = 512;
constexpr unsigned ring_frames = 1024;
constexpr unsigned pool_cache_buffers = 128;
// A cache grows to 1.5 times its size. This covers three threads' caches and a burst each way.
constexpr unsigned pool_spare_buffers = 5 * pool_cache_buffers;

unsigned buffers_held_by(std::size_t ports) noexcept {
  return static_cast<unsigned>(ports * (burst_max + inbox_frames_max) + waiting_frames_max);
}

rte_eth_dev_info info_of(std::uint16_t id) noexcept {
  rte_eth_dev_info info{};
  rte_eth_dev_info_get(id, &info);
  return info;
}

bool names_a_fault(std::string_view counter) {
  constexpr std::array words{"err", "drop", "discard", "miss", "fail", "out_of", "exceed", "fault"};
  return std::ranges::any_of(
      words, [&](const char* word) { return counter.find(word) != std::string_view::npos; });
}

bool is_pci_address(const std::string& name) {
  rte_pci_addr address{};
  return rte_pci_addr_parse(name.c_str(), &address) == 0;
}

std::optional<std::uint16_t> find_device(const std::string& name) {
  rte_pci_addr address{};
  std::array<char, RTE_ETH_NAME_MAX_LEN> full_name{};
  if (rte_pci_addr_parse(name.c_str(), &address) == 0) {
    rte_pci_device_name(&address, full_name.data(), full_name.size());
  }
  // Some drivers name their ports otherwise than the device, so the device's name is compared.
  const std::string_view wanted = full_name[0] != 0 ? full_name.data() : name.c_str();
  for (std::uint16_t id = 0; id < RTE_MAX_ETHPORTS; ++id) {
    if (rte_eth_dev_is_valid_port(id) == 0) continue;
    rte_eth_dev_info info{};
    if (rte_eth_dev_info_get(id, &info) == 0 && wanted == rte_dev_name(info.device)) return id;
  }
  return std::nullopt;
}

/// Without reserved huge pages, DPDK's own memory has small ones, and most frames would miss the
/// TLB.
int populate_in_huge_pages(rte_mempool* pool) {
  constexpr std::size_t page_bytes = std::size_t{2} << 20;
  const std::size_t each = std::size_t{pool->header_size} + pool->elt_size + pool->trailer_size;
  const std::size_t bytes = RTE_ALIGN_CEIL(each * (pool->size + 1), page_bytes);
  void* const memory = std::aligned_alloc(page_bytes, bytes);
  if (memory == nullptr) return -ENOMEM;
  madvise(memory, bytes, MADV_HUGEPAGE);  // Where it is refused, small pages do.
  const auto release = [](rte_mempool_memhdr* /*chunk*/, void* held) { std::free(held); };
  const int result = rte_mempool_populate_iova(pool, static_cast<char*>(memory), RTE_BAD_IOVA,
                                               bytes, release, memory);
  if (result <= 0) std::free(memory);
  return result;
}

/// rte_pktmbuf_pool_create, but with a choice of flags. `any_memory` says that the driver does not
/// need DPDK's own.
rte_mempool* make_pool(unsigned buffers, int numa_node, unsigned flags, bool any_memory) {
  rte_mempool* const pool = rte_mempool_create_empty(
      dpdk::unique_name().c_str(), buffers, sizeof(rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE,
      pool_cache_buffers, sizeof(rte_pktmbuf_pool_private), numa_node, flags);
  const std::string action = fmt::format("cannot make a pool of {} DPDK buffers", buffers);
  if (pool == nullptr) dpdk::fail(action, rte_errno);
  int result = rte_mempool_set_ops_byname(pool, "ring_mp_mc", nullptr);
  if (result == 0) {
    rte_pktmbuf_pool_init(pool, nullptr);
    result = any_memory ? populate_in_huge_pages(pool) : rte_mempool_populate_default(pool);
  }
  if (result < 0) {
    rte_mempool_free(pool);
    dpdk::fail(action, -result);
  }
  rte_mempool_obj_iter(pool, rte_pktmbuf_init, nullptr);
  return pool;
}

/// So that no frame meets a page fault.
void touch_buffers(rte_mempool* pool) {
  const auto touch = [](rte_mempool*, void*, void* object, unsigned) {
    const rte_mbuf& buffer = *static_cast<rte_mbuf*>(object);
    std::memset(buffer.buf_addr, 0, buffer.buf_len);
  };
  rte_mempool_obj_iter(pool, touch, nullptr);
}

std::span<std::byte> append(rte_mbuf& buffer, std::size_t size) {
  return {reinterpret_cast<std::byte*>(rte_pktmbuf_append(&buffer, static_cast<uint16_t>(size))),
          size};
}

/// Spreads a frame over a chain of buffers that starts with `head`. False if the pool runs out.
bool write_chain(rte_mbuf& head, const Datagram& datagram) {
  std::vector<std::byte> space(udp_frame_bytes(datagram.payload.size()));
  for (Bytes rest = build_udp_frame(space, datagram);;) {
    const std::size_t size = std::min<std::size_t>(rest.size(), RTE_MBUF_DEFAULT_DATAROOM);
    std::ranges::copy(rest.first(size), append(head, size).begin());
    rest = rest.subspan(size);
    if (rest.empty()) return true;
    rte_mbuf* const next = rte_pktmbuf_alloc(head.pool);
    if (next == nullptr) return false;
    rte_pktmbuf_chain(&head, next);
  }
}

bool write_frame(rte_mbuf& buffer, const Datagram& datagram) {
  const std::size_t size = udp_frame_bytes(datagram.payload.size());
  if (size > RTE_MBUF_DEFAULT_DATAROOM) [[unlikely]] {
    return write_chain(buffer, datagram);
  }
  build_udp_frame(append(buffer, size), datagram);
  return true;
}

/// The likely reason why a device of this name cannot be opened.
std::string advice_for(const std::string& name) {
  if (is_pci_address(name)) {
    return " (is it there, and bound to vfio-pci or, for mlx5, to its kernel driver?)";
  }
  if (name.starts_with("net_")) return "";
  return fmt::format(" (give a PCI address or, for a kernel interface, net_af_xdp0,iface={})",
                     name);
}

}  // namespace

void DpdkDevice::FreePool::operator()(rte_mempool* pool) const noexcept { rte_mempool_free(pool); }

DpdkDevice::DpdkDevice(const std::string& arguments, std::optional<unsigned> polling_cpu)
    : DpdkDevice(NetworkOptions{.nic = arguments, .polling_cpu = polling_cpu}) {}

DpdkDevice::DpdkDevice(const NetworkOptions& options)
    : name_(options.nic.substr(0, options.nic.find(','))),
      on_pci_bus_(is_pci_address(name_)),
      options_(options) {
  dpdk::start(on_pci_bus_ ? std::optional(options.nic) : std::nullopt, options.polling_cpu);
  const std::string action =
      fmt::format("cannot open the DPDK device '{}'{}", options.nic, advice_for(name_));
  // Starting DPDK probes the first PCI device, and no other.
  if (!on_pci_bus_ || !find_device(name_)) {
    if (!on_pci_bus_) dpdk::clear_log();
    dpdk::check(rte_dev_probe(options.nic.c_str()), action);
  }
  const std::optional<std::uint16_t> id = find_device(name_);
  if (!id) dpdk::fail(action, ENODEV);
  id_ = *id;
  open();
}

DpdkDevice::DpdkDevice(rte_ring* incoming, rte_ring* outgoing) : in_process_(true) {
  const std::string name = dpdk::unique_name();
  const int id = rte_eth_from_rings(name.c_str(), &incoming, 1, &outgoing, 1,
                                    static_cast<unsigned>(SOCKET_ID_ANY));
  if (id < 0) dpdk::fail("cannot make a DPDK ring device", rte_errno);
  name_ = "net_ring_" + name;
  id_ = static_cast<std::uint16_t>(id);
  open();
}

DpdkDevice::~DpdkDevice() { close(); }

void DpdkDevice::open() {
  rte_eth_dev_owner owner{.id = 0, .name = "fanwire"};
  if (rte_eth_dev_owner_new(&owner.id) != 0 || rte_eth_dev_owner_set(id_, &owner) != 0) {
    throw Error(fmt::format("the DPDK device '{}' is already open", name_));
  }
  try {
    const rte_eth_dev_info info = info_of(id_);
    features_.replays_capture = options_.nic.find(",rx_pcap=") != std::string::npos;
    features_.on_kernel_interface = !on_pci_bus_ && info.if_index != 0;
    rte_ether_addr address{};
    rte_eth_macaddr_get(id_, &address);
    if (rte_is_valid_assigned_ether_addr(&address) == 0) rte_eth_random_addr(address.addr_bytes);
    features_.mac = std::bit_cast<MacAddress>(address);
    link_.emplace(id_, features_.on_kernel_interface ? info.if_index : 0);
    start();
    warn_if_far();
  } catch (...) {
    close();
    throw;
  }
}

void DpdkDevice::start() {
  dpdk::clear_log();
  const std::string action = fmt::format("cannot start the DPDK device '{}'", name_);
  configure(action);
  std::uint16_t receiving = receive_descriptors;
  std::uint16_t sending = send_descriptors;
  dpdk::check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receiving, &sending), action);
  if (!pool_) {
    // A ring hands over the sender's own buffers, so running out of them only makes it wait.
    const unsigned in_use = in_process_ ? ring_frames
                                        : std::max(receiving, receive_descriptors) + sending +
                                              buffers_held_by(options_.ports_max);
    // The af_xdp driver loses frames in silence unless buffers are packed across page boundaries.
    pool_.reset(make_pool(in_use + pool_spare_buffers, numa_node(),
                          on_pci_bus_ ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG,
                          in_process_ || features_.on_kernel_interface));
    touch_buffers(pool());
  }

  const auto node = static_cast<unsigned>(numa_node());
  dpdk::check(rte_eth_rx_queue_setup(id_, 0, receiving, node, nullptr, pool()), action);
  dpdk::check(rte_eth_tx_queue_setup(id_, 0, sending, node, nullptr), action);
  dpdk::register_thread();
  starting_lcore_ = rte_lcore_id();
  dpdk::check(rte_eth_dev_start(id_), action);
  if (options_.vlan && (info_of(id_).rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0) {
    dpdk::check(rte_eth_dev_vlan_filter(id_, *options_.vlan, 1), action);
  }
  link_->watch(in_process_);
}

void DpdkDevice::configure(const std::string& action) {
  constexpr std::uint64_t send_checksums =
      RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
  const rte_eth_dev_info info = info_of(id_);
  rte_eth_conf settings{};
  features_.sends_checksums = (info.tx_offload_capa & send_checksums) == send_checksums;
  settings.txmode.offloads = (info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) |
                             (features_.sends_checksums ? send_checksums : 0);

  std::uint64_t wanted = 0;
  if (options_.verify_checksums) {
    wanted |= RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
  }
  if (options_.nic_timestamps) wanted |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
  if (options_.vlan) wanted |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
  settings.rxmode.offloads = info.rx_offload_capa & wanted;
  if ((settings.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) != 0 &&
      rte_mbuf_dyn_rx_timestamp_register(&features_.timestamp_offset, &features_.timestamp_flag) !=
          0) {
    dpdk::fail(action, rte_errno);
  }
  settings.intr_conf.lsc = (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0 ? 1 : 0;
  dpdk::check(rte_eth_dev_configure(id_, 1, 1, &settings), action);
}

int DpdkDevice::numa_node() const noexcept {
  // Without huge pages, DPDK has memory on one node only.
  return on_pci_bus_ ? rte_eth_dev_socket_id(id_) : SOCKET_ID_ANY;
}

void DpdkDevice::warn_if_far() const {
  const int node = rte_eth_dev_socket_id(id_);
  if (node < 0 || !options_.polling_cpu || !options_.log) return;
  // Such devices name the node on which DPDK started, and a kernel without NUMA lists none.
  if (features_.on_kernel_interface || features_.replays_capture) return;
  if (node == 0 && rte_socket_count() == 1) return;
  if (!std::filesystem::exists(
          fmt::format("/sys/devices/system/node/node{}/cpu{}", node, *options_.polling_cpu))) {
    options_.log(fmt::format("CPU {} is not on NUMA node {}, where {} is, so every frame is slower",
                             *options_.polling_cpu, node, name_));
  }
}

bool DpdkDevice::keep_running() {
  if (in_process_) return true;
  dpdk::run_timers(starting_lcore_);
  if (!link_->take_reset_request() && !resetting_) [[likely]] {
    return true;
  }
  const std::scoped_lock lock(control_);
  if (!resetting_) {
    link_->pause();
    before_reset_ = counters_while_locked();
    resetting_ = true;
  }
  dpdk::clear_log();
  const int result = rte_eth_dev_reset(id_);
  if (result == -EAGAIN) return false;
  dpdk::check(result, fmt::format("cannot reset the DPDK device '{}', as its driver asks", name_));
  start();
  rte_eth_stats_reset(id_);  // Some drivers have, and some have not.
  set_filter(groups_);
  ++before_reset_.resets;
  resetting_ = false;
  return true;
}

void DpdkDevice::close() noexcept {
  link_.reset();
  // No driver tells when the last frames, such as IGMP's leaves, have left its queue.
  constexpr std::chrono::milliseconds time_to_drain(10);
  if (on_pci_bus_) std::this_thread::sleep_for(time_to_drain);
  rte_device* const device = info_of(id_).device;
  // On a kernel interface, it would outlive the process.
  if (promiscuous_) rte_eth_promiscuous_disable(id_);
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
  if (device != nullptr) rte_dev_remove(device);
}

std::size_t DpdkDevice::send(std::span<const Datagram> datagrams) {
  dpdk::register_thread();
  datagrams = datagrams.first(std::min(datagrams.size(), burst_max));
  const std::size_t limit = in_process_ ? udp_payload_bytes_max : udp_payload_bytes_within_mtu;
  for (const Datagram& datagram : datagrams) {
    if (datagram.payload.size() > limit) [[unlikely]] {
      throw Error(fmt::format("a datagram of {} bytes is above the {} that '{}' can send",
                              datagram.payload.size(), limit, name_));
    }
  }

  std::array<rte_mbuf*, burst_max> frames;
  const auto count = static_cast<unsigned>(datagrams.size());
  if (count == 0 || rte_pktmbuf_alloc_bulk(pool(), frames.data(), count) != 0) return 0;
  std::uint16_t written = 0;
  while (written < count && write_frame(*frames[written], datagrams[written])) ++written;
  const std::uint16_t sent = rte_eth_tx_burst(id_, 0, frames.data(), written);
  if (sent < count) rte_pktmbuf_free_bulk(&frames[sent], count - sent);
  return sent;
}

void DpdkDevice::accept_multicast(std::vector<std::uint32_t> groups) {
  if (groups == groups_) return;  // mlx5 drops frames while its list is replaced.
  const std::scoped_lock lock(control_);
  if (!resetting_) set_filter(groups);
  groups_ = std::move(groups);
}

void DpdkDevice::set_filter(const std::vector<std::uint32_t>& groups) {
  if (std::ranges::find(groups, 0U) == groups.end()) {
    // Groups can share an Ethernet address, and some drivers refuse one that is listed twice.
    std::set<MacAddress> distinct;
    for (const std::uint32_t group : groups) distinct.insert(group_mac(group));
    std::vector<rte_ether_addr> list(distinct.size());
    std::ranges::transform(distinct, list.begin(), [](const MacAddress& mac) {
      return std::bit_cast<rte_ether_addr>(mac);
    });
    const auto count = static_cast<std::uint32_t>(list.size());
    if (rte_eth_dev_set_mc_addr_list(id_, list.data(), count) == 0 || list.empty()) return;
  }
  if (rte_eth_allmulticast_enable(id_) == 0) return;
  // A driver with none of the three has no filter.
  if (const int result = rte_eth_promiscuous_enable(id_); result != -ENOTSUP) {
    dpdk::check(result, fmt::format("cannot make the DPDK device '{}' take multicast", name_));
    promiscuous_ = true;
  }
}

std::optional<std::uint64_t> DpdkDevice::read_clock() const noexcept {
  std::uint64_t ticks = 0;
  if (rte_eth_read_clock(id_, &ticks) != 0) return std::nullopt;
  return ticks;
}

NicCounters DpdkDevice::counters() const {
  const std::scoped_lock lock(control_);
  return counters_while_locked();
}

NicCounters DpdkDevice::counters_while_locked() const {
  rte_eth_stats stats{};
  if (!resetting_) rte_eth_stats_get(id_, &stats);
  return {.dropped = before_reset_.dropped + stats.imissed,
          .pool_empty = before_reset_.pool_empty + stats.rx_nombuf,
          .receive_errors = before_reset_.receive_errors + stats.ierrors,
          .send_errors = before_reset_.send_errors + stats.oerrors,
          .resets = before_reset_.resets};
}

std::vector<NamedCounter> DpdkDevice::driver_counters() const {
  const std::scoped_lock lock(control_);
  const int count = resetting_ ? 0 : rte_eth_xstats_get_names(id_, nullptr, 0);
  if (count <= 0) return {};
  const auto size = static_cast<unsigned>(count);
  std::vector<rte_eth_xstat_name> names(size);
  std::vector<rte_eth_xstat> values(size);
  if (rte_eth_xstats_get_names(id_, names.data(), size) != count ||
      rte_eth_xstats_get(id_, values.data(), size) != count) {
    return {};
  }
  std::vector<NamedCounter> faults;
  for (const rte_eth_xstat& counter : values) {
    if (counter.value != 0 && counter.id < size && names_a_fault(names[counter.id].name)) {
      faults.push_back({names[counter.id].name, counter.value});
    }
  }
  return faults;
}

void DpdkRingPair::FreeRing::operator()(rte_ring* ring) const noexcept { rte_ring_free(ring); }

DpdkRingPair::Ring DpdkRingPair::make_ring(std::optional<unsigned> polling_cpu) {
  dpdk::start(std::nullopt, polling_cpu);
  Ring ring(rte_ring_create(dpdk::unique_name().c_str(), ring_frames, SOCKET_ID_ANY,
                            RING_F_SP_ENQ | RING_F_SC_DEQ));
  if (!ring) dpdk::fail("cannot make a DPDK ring", rte_errno);
  return ring;
}

DpdkRingPair::DpdkRingPair(std::optional<unsigned> polling_cpu)
    : forward_(make_ring(polling_cpu)),
      backward_(make_ring(polling_cpu)),
      sender_(backward_.get(), forward_.get()),
      receiver_(forward_.get(), backward_.get()) {}

}  // namespace fanwire::port
