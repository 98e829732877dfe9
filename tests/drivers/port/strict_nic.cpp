#include "strict_nic.hpp"

#include <gtest/gtest.h>

namespace fanwire::port::testing {
namespace {

constexpr std::size_t free_batch = 32;

StrictNic* nic = nullptr;

std::string bytes_of(const rte_mbuf& buffer) {
  return {rte_pktmbuf_mtod(&buffer, const char*), buffer.data_len};
}

std::uint32_t number_at(const std::string& bytes, std::size_t at, std::size_t size) {
  std::uint32_t value = 0;
  for (const char byte : bytes.substr(at, size))
    value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

std::uint16_t tag_of(const std::string& frame) {
  return number_at(frame, 12, 2) == 0x8100 ? number_at(frame, 14, 2) & 0xFFF : 0;
}

std::string pseudo_header_of(const std::string& frame, std::size_t ip) {
  return pseudo_header(number_at(frame, ip + 12, 4), number_at(frame, ip + 16, 4),
                       number_at(frame, ip + 24, 2));
}

/// As hardware does it: trusting the lengths in the buffer, and the sum that `prepare` has put in.
std::string finish_checksums(const rte_mbuf& buffer) {
  std::string frame = bytes_of(buffer);
  const std::size_t udp = buffer.l2_len + buffer.l3_len;
  if ((buffer.ol_flags & RTE_MBUF_F_TX_IP_CKSUM) != 0) {
    frame.replace(buffer.l2_len, buffer.l3_len,
                  with_checksum(frame.substr(buffer.l2_len, buffer.l3_len), 10));
  }
  if ((buffer.ol_flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_UDP_CKSUM) {
    const std::uint32_t sum = plain_sum(frame.substr(udp, number_at(frame, udp + 4, 2)));
    frame.replace(udp + 6, 2, integer(sum == 0xFFFF ? sum : ~sum, 2));
  }
  return frame;
}

/// Like some NICs, it calls a UDP checksum of 0 bad.
std::uint64_t checksum_flags(const std::string& frame) {
  const std::size_t ip = number_at(frame, 12, 2) == 0x8100 ? 18 : 14;
  if (number_at(frame, ip - 2, 3) != 0x080045 || frame[ip + 9] != 17) return 0;
  const std::string udp = frame.substr(ip + 20, number_at(frame, ip + 24, 2));
  return (plain_sum(frame.substr(ip, 20)) == 0xFFFF ? RTE_MBUF_F_RX_IP_CKSUM_GOOD
                                                    : RTE_MBUF_F_RX_IP_CKSUM_BAD) |
         (plain_sum(pseudo_header_of(frame, ip) + udp) == 0xFFFF ? RTE_MBUF_F_RX_L4_CKSUM_GOOD
                                                                 : RTE_MBUF_F_RX_L4_CKSUM_BAD);
}

void connect_data_path(std::uint16_t id) {
  static std::array<void*, 1> no_queue_data{};
  auto& path = rte_eth_fp_ops[id];
  path.rxq = path.txq = {no_queue_data.data(), no_queue_data.data()};
  path.rx_pkt_burst = [](void*, rte_mbuf** all, std::uint16_t n) { return nic->receive(all, n); };
  path.tx_pkt_prepare = [](void*, rte_mbuf** all, std::uint16_t n) { return nic->prepare(all, n); };
  path.tx_pkt_burst = [](void*, rte_mbuf** all, std::uint16_t n) { return nic->send(all, n); };
}

}  // namespace

StrictNic::StrictNic(const NicModel& nic_model) : model(nic_model) { nic = this; }

StrictNic::~StrictNic() {
  EXPECT_FALSE(started || promiscuous);
  EXPECT_TRUE(callbacks.empty());
  nic = nullptr;
}

bool StrictNic::passes_filters(const std::string& frame) const {
  const std::uint16_t tag = tag_of(frame);
  if ((settings.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0 && tag != 0 &&
      !vlans.contains(tag)) {
    return false;
  }
  const std::string to = frame.substr(0, 6);
  if (promiscuous || model.filter == NicModel::Filter::none) return true;
  if (to == text(own_mac) || to == text(broadcast_mac)) return true;
  return (to[0] & 1) != 0 && (all_multicast || groups.contains(to));
}

void StrictNic::arrive(const std::string& frame, std::chrono::nanoseconds age) {
  if (!started || !link_up || !passes_filters(frame)) return;
  if (empty.empty()) {
    ++stats.imissed;
    return;
  }
  rte_mbuf* const buffer = filled.emplace_back(empty.back());
  empty.pop_back();
  std::string bytes = frame;
  if (strips_tags && tag_of(frame) != 0) {
    buffer->vlan_tci = tag_of(frame);
    buffer->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
    bytes.erase(12, 4);
  }
  bytes.copy(rte_pktmbuf_append(buffer, static_cast<std::uint16_t>(bytes.size())), bytes.size());
  if ((settings.rxmode.offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM) != 0) {
    buffer->ol_flags |= checksum_flags(frame);
  }
  if ((settings.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) != 0) {
    int offset = 0;
    std::uint64_t flag = 0;
    ASSERT_EQ(rte_mbuf_dyn_rx_timestamp_register(&offset, &flag), 0);
    *RTE_MBUF_DYNFIELD(buffer, offset, std::uint64_t*) = ticks(age);
    buffer->ol_flags |= flag;
  }
}

std::uint64_t StrictNic::ticks(std::chrono::nanoseconds age) const {
  const auto since_power_on = std::chrono::steady_clock::now().time_since_epoch() - age;
  return static_cast<std::uint64_t>(since_power_on.count() / (model.readable_clock ? 8 : 1));
}

std::uint16_t StrictNic::receive(rte_mbuf** buffers, std::uint16_t count) {
  EXPECT_TRUE(started) << "polled while stopped";
  const std::size_t given = std::min<std::size_t>(count / 8 * 8, filled.size());
  for (std::size_t index = 0; index < given; ++index) {
    buffers[index] = filled.front();
    filled.pop_front();
  }
  refill();
  return static_cast<std::uint16_t>(given);
}

void StrictNic::refill() {
  while (empty.size() + filled.size() < model.descriptors) {
    rte_mbuf* const buffer = rte_pktmbuf_alloc(pool);
    if (buffer == nullptr) {
      ++stats.rx_nombuf;
      return;
    }
    // So that reading a buffer after freeing it shows.
    std::memset(rte_pktmbuf_mtod(buffer, void*), 0xDD, 128);
    empty.push_back(buffer);
  }
}

std::uint16_t StrictNic::prepare(rte_mbuf** buffers, std::uint16_t count) const {
  for (rte_mbuf* const buffer : std::span(buffers, count)) {
    if ((buffer->ol_flags & RTE_MBUF_F_TX_L4_MASK) == 0) continue;
    EXPECT_NE(buffer->ol_flags & RTE_MBUF_F_TX_IPV4, 0U);
    EXPECT_NE(settings.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM, 0U);
    const std::string sum =
        integer(plain_sum(pseudo_header_of(bytes_of(*buffer), buffer->l2_len)), 2);
    sum.copy(rte_pktmbuf_mtod_offset(buffer, char*, buffer->l2_len + buffer->l3_len + 6), 2);
  }
  return count;
}

std::uint16_t StrictNic::send(rte_mbuf** buffers, std::uint16_t count) {
  EXPECT_TRUE(started) << "sent while stopped";
  if (model.descriptors - sending.size() < free_batch && completed >= free_batch) {
    free_sent(free_batch);
  }
  std::size_t taken = std::min<std::size_t>(count, model.descriptors - sending.size());
  if (sends_in_part) taken = random() % (taken + 1);
  for (rte_mbuf* const buffer : std::span(buffers, taken)) {
    EXPECT_TRUE(buffer->nb_segs == 1 && RTE_MBUF_DIRECT(buffer) && buffer->pool == pool &&
                rte_mbuf_refcnt_read(buffer) == 1)
        << "unfit for fast freeing";
    EXPECT_TRUE(buffer->pkt_len == buffer->data_len && buffer->data_len >= 60 &&
                buffer->data_len <= (tag_of(bytes_of(*buffer)) != 0 ? 1518 : 1514));
    sending.push_back({buffer, bytes_of(*buffer)});
  }
  return static_cast<std::uint16_t>(taken);
}

Frames StrictNic::sent() {
  for (; completed < sending.size(); ++completed) {
    if (link_up) cable.push_back(finish_checksums(*sending[completed].buffer));
  }
  return std::exchange(cable, {});
}

void StrictNic::free_sent(std::size_t count) {
  for (; count != 0; --count, --completed, sending.pop_front()) {
    EXPECT_EQ(bytes_of(*sending.front().buffer), sending.front().bytes) << "written after sending";
    rte_pktmbuf_free(sending.front().buffer);
  }
}

void StrictNic::stop() {
  rte_timer_stop_sync(&watchdog);
  cable = sent();
  free_sent(sending.size());
  for (rte_mbuf* const buffer : std::exchange(empty, {})) rte_pktmbuf_free(buffer);
  for (rte_mbuf* const buffer : std::exchange(filled, {})) rte_pktmbuf_free(buffer);
  started = false;
}

void StrictNic::set_link(bool up) {
  link_up = up;
  if (settings.intr_conf.lsc != 0) raise(RTE_ETH_EVENT_INTR_LSC);
}

void StrictNic::raise(rte_eth_event_type event) {
  const auto [callback, argument] = callbacks.at(event);
  callback(0, event, argument, nullptr);
}

// NOLINTBEGIN(readability-identifier-naming): the linker's names.
extern "C" {

using Filter = NicModel::Filter;
using std::uint16_t;

int __real_rte_eth_dev_info_get(uint16_t id, rte_eth_dev_info* info);

int __wrap_rte_eth_dev_info_get(uint16_t id, rte_eth_dev_info* info) {
  static constexpr std::array<std::uint32_t, 2> flags{0, RTE_ETH_DEV_INTR_LSC};
  const int result = __real_rte_eth_dev_info_get(id, info);
  info->rx_offload_capa = nic->model.receive_offloads;
  info->tx_offload_capa = nic->model.send_offloads;
  info->dev_flags = &flags[nic->model.link_interrupt ? 1 : 0];
  return result;
}

int __wrap_rte_eth_macaddr_get(uint16_t, rte_ether_addr* address) {
  *address = std::bit_cast<rte_ether_addr>(own_mac);
  return 0;
}

int __wrap_rte_eth_dev_socket_id(uint16_t) { return nic->numa_node; }

int __wrap_rte_eth_dev_configure(uint16_t, uint16_t, uint16_t, const rte_eth_conf* settings) {
  nic->settings = *settings;
  const bool offered = (settings->rxmode.offloads & ~nic->model.receive_offloads) == 0 &&
                       (settings->txmode.offloads & ~nic->model.send_offloads) == 0 &&
                       (settings->intr_conf.lsc == 0 || nic->model.link_interrupt);
  return offered && !nic->started ? 0 : -EINVAL;
}

int __wrap_rte_eth_dev_adjust_nb_rx_tx_desc(uint16_t, uint16_t* receiving, uint16_t* sending) {
  *receiving = *sending = nic->model.descriptors;
  return 0;
}

int __wrap_rte_eth_rx_queue_setup(uint16_t, uint16_t, uint16_t descriptors, unsigned,
                                  const rte_eth_rxconf*, rte_mempool* pool) {
  nic->pool = pool;
  return descriptors == nic->model.descriptors ? 0 : -EINVAL;
}

int __wrap_rte_eth_tx_queue_setup(uint16_t, uint16_t, uint16_t descriptors, unsigned,
                                  const rte_eth_txconf*) {
  return descriptors == nic->model.descriptors ? 0 : -EINVAL;
}

int __wrap_rte_eth_dev_start(uint16_t id) {
  connect_data_path(id);
  nic->refill();
  nic->started = true;
  const auto watch = [](rte_timer*, void*) {
    if (std::exchange(nic->hung, false)) nic->raise(RTE_ETH_EVENT_INTR_RESET);
  };
  rte_timer_subsystem_init();
  rte_timer_reset(&nic->watchdog, rte_get_timer_hz() / 1000, PERIODICAL, rte_lcore_id(), watch,
                  nullptr);
  return 0;
}

int __wrap_rte_eth_dev_stop(uint16_t) {
  nic->stop();
  EXPECT_EQ(rte_mempool_in_use_count(nic->pool), 0U) << "buffers have leaked";
  return 0;
}

int __wrap_rte_eth_dev_reset(uint16_t) {
  nic->stop();
  nic->groups.clear();
  nic->vlans.clear();
  nic->all_multicast = nic->promiscuous = false;
  return nic->resets_to_refuse-- > 0 ? -EAGAIN : 0;
}

int __wrap_rte_eth_link_get(uint16_t, rte_eth_link*) {
  ADD_FAILURE() << "this can block for nine seconds";
  return -ENOTSUP;
}

int __wrap_rte_eth_link_get_nowait(uint16_t, rte_eth_link* link) {
  EXPECT_TRUE(nic->started) << "asked while stopped";
  link->link_status = nic->link_up;
  ++nic->link_looks;
  return 0;
}

int __wrap_rte_eth_dev_set_mc_addr_list(uint16_t, rte_ether_addr* list, std::uint32_t count) {
  constexpr std::uint32_t count_max = 16;
  if (nic->model.filter != Filter::list) return -ENOTSUP;
  if (count > count_max) return -ENOSPC;
  nic->groups.clear();
  for (const rte_ether_addr& address : std::span(list, count)) {
    EXPECT_TRUE(nic->groups.insert(text(std::bit_cast<MacAddress>(address))).second);
  }
  return 0;
}

int __wrap_rte_eth_allmulticast_enable(uint16_t) {
  nic->all_multicast = nic->model.filter <= Filter::all_multicast;
  return nic->all_multicast ? 0 : -ENOTSUP;
}

int __wrap_rte_eth_promiscuous_enable(uint16_t) {
  EXPECT_GE(nic->model.filter, Filter::promiscuous) << "a narrower filter would have done";
  nic->promiscuous = nic->model.filter != Filter::none;
  return nic->promiscuous ? 0 : -ENOTSUP;
}

int __wrap_rte_eth_promiscuous_disable(uint16_t) {
  nic->promiscuous = false;
  return 0;
}

int __wrap_rte_eth_dev_vlan_filter(uint16_t, uint16_t vlan, int) {
  if ((nic->settings.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) == 0) return -ENOSYS;
  nic->vlans.insert(vlan);
  return 0;
}

int __wrap_rte_eth_read_clock(uint16_t, std::uint64_t* ticks) {
  *ticks = nic->ticks();
  return nic->model.readable_clock ? 0 : -ENOTSUP;
}

int __wrap_rte_eth_stats_get(uint16_t, rte_eth_stats* stats) {
  EXPECT_TRUE(nic->started) << "asked while stopped";
  *stats = nic->stats;
  return 0;
}

int __wrap_rte_eth_stats_reset(uint16_t) {
  nic->stats = {};
  return 0;
}

int __wrap_rte_eth_xstats_get_names(uint16_t, rte_eth_xstat_name* names, unsigned size) {
  constexpr std::array<rte_eth_xstat_name, 3> all{
      {{"rx_good_packets"}, {"rx_crc_errors"}, {"rx_out_of_buffer"}}};
  if (size >= all.size()) std::ranges::copy(all, names);
  return all.size();
}

int __wrap_rte_eth_xstats_get(uint16_t, rte_eth_xstat* values, unsigned size) {
  const std::array<rte_eth_xstat, 3> all{
      {{0, 1}, {1, nic->stats.ierrors}, {2, nic->stats.imissed}}};
  if (size >= all.size()) std::ranges::copy(all, values);
  return all.size();
}

int __wrap_rte_eth_dev_callback_register(uint16_t, rte_eth_event_type event,
                                         rte_eth_dev_cb_fn callback, void* argument) {
  nic->callbacks[event] = {callback, argument};
  return 0;
}

int __wrap_rte_eth_dev_callback_unregister(uint16_t, rte_eth_event_type event, rte_eth_dev_cb_fn,
                                           void*) {
  nic->callbacks.erase(event);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fanwire::port::testing
