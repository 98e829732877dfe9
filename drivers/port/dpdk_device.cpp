#include "port/dpdk_device.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_pci.h>

#include <algorithm>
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
constexpr std::size_t payload_bytes_within_mtu =
    RTE_ETHER_MTU - ipv4_header_bytes_min - udp_header_bytes;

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

/// rte_pktmbuf_pool_create, but with a choice of flags.
rte_mempool* make_pool(unsigned buffers, int numa_node, unsigned flags) {
  rte_mempool* const pool = rte_mempool_create_empty(
      dpdk::unique_name().c_str(), buffers, sizeof(rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE,
      pool_cache_buffers, sizeof(rte_pktmbuf_pool_private), numa_node, flags);
  const std::string action = fmt::format("cannot make a pool of {} DPDK buffers", buffers);
  if (pool == nullptr) dpdk::fail(action, rte_errno);
  int result = rte_mempool_set_ops_byname(pool, "ring_mp_mc", nullptr);
  if (result == 0) {
    rte_pktmbuf_pool_init(pool, nullptr);
    result = rte_mempool_populate_default(pool);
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

}  // namespace

void DpdkDevice::FreePool::operator()(rte_mempool* pool) const noexcept { rte_mempool_free(pool); }

DpdkDevice::DpdkDevice(const std::string& arguments, std::optional<unsigned> polling_cpu)
    : name_(arguments.substr(0, arguments.find(','))) {
  const bool on_pci_bus = is_pci_address(name_);
  dpdk::start(on_pci_bus ? std::optional(arguments) : std::nullopt, polling_cpu);
  const std::string action = fmt::format("cannot open the DPDK device '{}'", arguments);
  if (!on_pci_bus) {
    dpdk::clear_log();
    dpdk::check(rte_dev_probe(arguments.c_str()), action);
  }
  const std::optional<std::uint16_t> id = find_device(name_);
  if (!id) {
    dpdk::fail(action + (on_pci_bus ? " (is it there, and bound to a driver that DPDK uses?)" : ""),
               ENODEV);
  }
  id_ = *id;
  start(on_pci_bus);
}

DpdkDevice::DpdkDevice(rte_ring* incoming, rte_ring* outgoing) : in_process_(true) {
  const std::string name = dpdk::unique_name();
  const int id = rte_eth_from_rings(name.c_str(), &incoming, 1, &outgoing, 1,
                                    static_cast<unsigned>(SOCKET_ID_ANY));
  if (id < 0) dpdk::fail("cannot make a DPDK ring device", rte_errno);
  name_ = "net_ring_" + name;
  id_ = static_cast<std::uint16_t>(id);
  start(false);
}

DpdkDevice::~DpdkDevice() { close(); }

void DpdkDevice::start(bool on_pci_bus) try {
  dpdk::clear_log();
  const std::string action = fmt::format("cannot start the DPDK device '{}'", name_);
  const rte_eth_conf no_offloads{};
  dpdk::check(rte_eth_dev_configure(id_, 1, 1, &no_offloads), action);
  std::uint16_t receiving = receive_descriptors;
  std::uint16_t sending = send_descriptors;
  dpdk::check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receiving, &sending), action);

  const unsigned in_device =
      in_process_ ? ring_frames : unsigned{std::max(receiving, receive_descriptors)} + sending;
  // Without huge pages, DPDK has memory on one node only.
  const int numa_node = on_pci_bus ? rte_eth_dev_socket_id(id_) : SOCKET_ID_ANY;
  // The af_xdp driver loses frames in silence unless buffers are packed across page boundaries.
  pool_.reset(make_pool(in_device + pool_spare_buffers, numa_node,
                        on_pci_bus ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG));
  touch_buffers(pool());

  const auto node = static_cast<unsigned>(numa_node);
  dpdk::check(rte_eth_rx_queue_setup(id_, 0, receiving, node, nullptr, pool()), action);
  dpdk::check(rte_eth_tx_queue_setup(id_, 0, sending, node, nullptr), action);
  dpdk::check(rte_eth_dev_start(id_), action);
} catch (...) {
  close();
  throw;
}

void DpdkDevice::close() noexcept {
  rte_eth_dev_info info{};
  rte_eth_dev_info_get(id_, &info);
  rte_eth_promiscuous_disable(id_);  // On a kernel interface, it would outlive the process.
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
  if (info.device != nullptr) rte_dev_remove(info.device);
}

std::size_t DpdkDevice::send(std::span<const Datagram> datagrams) {
  dpdk::register_thread();
  datagrams = datagrams.first(std::min(datagrams.size(), burst_max));
  const std::size_t limit = in_process_ ? udp_payload_bytes_max : payload_bytes_within_mtu;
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

void DpdkDevice::accept_multicast(std::optional<std::uint32_t> group) {
  if (group) {
    auto address = std::bit_cast<rte_ether_addr>(group_mac(*group));
    if (rte_eth_dev_set_mc_addr_list(id_, &address, 1) == 0) return;
  }
  if (rte_eth_allmulticast_enable(id_) == 0) return;
  // A driver with none of the three has no filter.
  if (const int result = rte_eth_promiscuous_enable(id_); result != -ENOTSUP) {
    dpdk::check(result, fmt::format("cannot make the DPDK device '{}' take multicast", name_));
  }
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
