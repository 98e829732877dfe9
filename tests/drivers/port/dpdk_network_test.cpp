// The DPDK network on simulated NICs of several kinds.
#include "port/dpdk_network.hpp"

#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

#include "port/lent_port.hpp"
#include "strict_nic.hpp"

namespace fanwire::port::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using Filter = NicModel::Filter;
using Payloads = std::vector<std::string>;

constexpr std::uint64_t receive_sums = RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
constexpr std::uint64_t send_sums = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
constexpr std::uint64_t receive_all =
    receive_sums | RTE_ETH_RX_OFFLOAD_VLAN_FILTER | RTE_ETH_RX_OFFLOAD_TIMESTAMP;
constexpr std::uint64_t send_all = send_sums | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;

constexpr std::array<NicModel, 4> models{{
    {"ice", receive_all, send_all, 4096, Filter::all_multicast, true},
    {"mlx5", receive_all, send_all, 2048, Filter::list, true, true},
    {"ena", receive_sums, send_sums, 1024, Filter::none, true},
    {"plain", 0, RTE_ETH_TX_OFFLOAD_IPV4_CKSUM, 512, Filter::promiscuous, false},
}};

constexpr Endpoint line_a{0xE9FC0001, 26'400};
constexpr Endpoint line_b{0xE9FC0002, 26'400};
constexpr Endpoint peer{peer_ip, 4000};
constexpr Endpoint own{own_ip.address, 5000};

std::string to_us(Endpoint to, const std::string& payload, std::uint16_t vlan = 0,
                  Endpoint from = peer) {
  const std::string mac = to.multicast() ? multicast_mac(to.address) : text(own_mac);
  return udp_frame({.to = mac, .vlan = vlan}, from, to, payload);
}

std::string from_us(Endpoint to, const std::string& payload, std::uint16_t vlan = 0,
                    std::uint8_t ttl = 64) {
  const std::string mac = to.multicast() ? multicast_mac(to.address) : text(peer_mac);
  return udp_frame({mac, text(own_mac), vlan, ttl}, own, to, payload);
}

std::string report(RecordType type, std::uint32_t about) {
  return igmp_frame({.from = text(own_mac)}, own.address, 0xE0000016, v3_report({{type, about}}));
}

const std::string announcement =
    arp_frame({text(broadcast_mac), text(own_mac)}, 1, own.address, own.address);
const std::string peers_reply = arp_frame({}, 2, peer_ip, own.address);

std::size_t send(Port& port, const Payloads& payloads, Endpoint to) {
  std::vector<Outgoing> burst;
  for (const std::string& payload : payloads) burst.push_back({as_bytes(payload), to});
  return port.send(burst);
}

/// Polls for long enough that the chores are done.
Payloads poll(Port& port) {
  Payloads payloads;
  for (int turn = 0; turn < 300; ++turn) {
    for (const Datagram& datagram : port.receive())
      payloads.emplace_back(as_text(datagram.payload));
  }
  return payloads;
}

Payloads numbered(std::size_t count) {
  Payloads payloads;
  while (payloads.size() < count) payloads.push_back(std::to_string(payloads.size()));
  return payloads;
}

TimeNs utc_now() { return std::chrono::system_clock::now().time_since_epoch().count(); }

// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct dpdk_network : ::testing::TestWithParam<std::size_t> {
  DpdkNetwork& open(NetworkOptions options = {.ip = own_ip}) {
    options.nic = StrictNic::device;
    network.emplace(options, [this] { return now; });
    return *network;
  }

  /// Lets the announcements and joins finish, and forgets them.
  void calm(Port& port) {
    for (int step = 0; step < 2; ++step) {
      now += 5s;
      poll(port);
    }
    nic.sent();
  }

  /// Until DPDK's thread has seen the link as it is now.
  void wait_for_look() {
    const unsigned before = nic.link_looks;
    for (int wait = 0; nic.link_looks < before + 2; ++wait) {
      ASSERT_LT(wait, 30'000);
      std::this_thread::sleep_for(1ms);
    }
  }

  StrictNic nic{models.at(GetParam())};
  Instant now = 1h;
  std::optional<DpdkNetwork> network;
};

INSTANTIATE_TEST_SUITE_P(on, dpdk_network, ::testing::Range<std::size_t>(0, models.size()),
                         [](const auto& test) { return models.at(test.param).name; });

TEST_P(dpdk_network, it_announces_joins_answers_and_leaves) {
  auto line = open().open_line({line_a});
  EXPECT_EQ(nic.settings.txmode.offloads & ~send_sums, nic.model.send_offloads & ~send_sums);
  EXPECT_EQ(nic.sent(), (Frames{announcement, report(to_ex, line_a.address)}));
  calm(*line);
  nic.arrive(igmp_frame({}, peer_ip, all_hosts, v3_query(0, 0)));
  nic.arrive(to_us(line_a, "alone"));
  EXPECT_EQ(poll(*line), Payloads{"alone"});
  EXPECT_EQ(nic.sent(), Frames{report(is_ex, line_a.address)});
  line.reset();
  network.reset();
  EXPECT_EQ(nic.sent(), Frames(2, report(to_in, line_a.address)));
}

TEST_P(dpdk_network, each_port_gets_its_own_frames_in_place_whichever_is_polled) {
  const auto rest = open().open_line({});
  const auto first = network->open_line({line_a, peer_ip});
  const auto other_source = network->open_line({line_a, distant_ip});
  const auto second = network->open_line({line_b});
  const auto requests = network->open_sender({own});
  nic.arrive(to_us(line_a, "a"));
  const auto* const in_buffer = rte_pktmbuf_mtod_offset(nic.filled.back(), const std::byte*, 42);
  nic.arrive(to_us(line_b, "b"));
  nic.arrive(to_us(own, "answer"));
  nic.arrive(to_us(line_a, "distant", 0, {distant_ip, 1}));
  nic.arrive(to_us(line_a, "stranger", 0, {distant_ip + 1, 1}));
  EXPECT_EQ(poll(*rest), Payloads{"stranger"});
  EXPECT_EQ(first->wakeup().within, 0s);
  const std::span<const Datagram> burst = first->receive();
  ASSERT_EQ(burst.size(), 1U);
  EXPECT_EQ(burst[0].payload.data(), in_buffer);
  EXPECT_EQ(poll(*second), Payloads{"b"});
  EXPECT_EQ(poll(*other_source), Payloads{"distant"});
  EXPECT_EQ(poll(*requests), Payloads{"answer"});
  EXPECT_EQ(as_text(burst[0].payload), "a");
  for (const auto* port : {&rest, &first, &other_source, &second, &requests}) {
    EXPECT_EQ((*port)->counters().frames, 1U);
  }
}

TEST_P(dpdk_network, one_port_carries_several_lines_in_their_order_of_arrival) {
  for (const std::uint16_t vlan : {std::uint16_t{0}, std::uint16_t{7}}) {
    open({.ip = own_ip, .vlan = vlan != 0 ? std::optional(vlan) : std::nullopt});
    auto first = network->open_line({line_a});
    const auto second = network->open_line({line_b});
    const auto other = network->open_sender({own});
    nic.arrive(to_us(line_b, "early", vlan));
    EXPECT_EQ(poll(*other), Payloads{});
    ASSERT_TRUE(first->carry(*second, 3));
    EXPECT_FALSE(other->carry(*second, 1));
    nic.arrive(to_us(line_b, "handed over", vlan));
    EXPECT_EQ(poll(*other), Payloads{});
    for (const Endpoint to : {line_b, own, line_a}) nic.arrive(to_us(to, "read", vlan));
    Payloads received;
    for (int turn = 0; turn < 3; ++turn) {
      for (const Datagram& each : first->receive()) {
        received.push_back(std::to_string(each.line) + " " + std::string(as_text(each.payload)));
      }
    }
    EXPECT_EQ(received, (Payloads{"3 early", "3 handed over", "3 read", "0 read"}));
    EXPECT_EQ(poll(*other), Payloads{"read"});
    first.reset();
    nic.arrive(to_us(line_b, "alone", vlan));
    EXPECT_EQ(poll(*second), Payloads{"alone"});
  }
}

TEST_P(dpdk_network, a_lent_port_crosses_threads_and_costs_its_owner_a_short_burst) {
  const auto port = open().open_sender({own});
  network->keep_route(peer_ip);
  nic.arrive(peers_reply);
  calm(*port);
  std::optional<LentPort> lent(std::in_place, *port);
  Input& ferry = lent->lend();
  const auto borrow = [](const auto& use) { std::thread(use).join(); };
  pollfd bell{lent->wakeup().descriptor, POLLIN, 0};
  nic.arrive(to_us(own, "question"));
  EXPECT_EQ(::poll(&bell, 1, 0), 0);
  EXPECT_EQ(ferry.poll(), 1U);
  EXPECT_EQ(::poll(&bell, 1, 0), 1);
  EXPECT_EQ(lent->wakeup().within, 0s);

  pollfd owners_bell{ferry.wakeup().descriptor, POLLIN, 0};
  const Payloads answers = numbered(200);
  std::size_t taken = 0;
  borrow([&] {
    const std::span<const Datagram> burst = lent->receive();
    ASSERT_EQ(burst.size(), 1U);
    EXPECT_EQ(as_text(burst[0].payload), "question");
    taken = send(*lent, answers, burst[0].source);
    EXPECT_TRUE(lent->receive().empty());
  });
  EXPECT_EQ(::poll(&owners_bell, 1, 0), 1);
  EXPECT_EQ(nic.sent(), Frames{});
  EXPECT_EQ(ferry.poll(), 8U);
  ASSERT_LT(taken, answers.size());
  EXPECT_EQ(send(*lent, {answers[taken]}, peer), 1U);  // The owner's goes at once, after the rest.
  borrow([&] { send(*lent, {std::string(1473, 'x'), answers[taken + 1]}, peer); });
  lent.reset();
  Frames expected;
  for (const std::string& each : numbered(taken + 2)) expected.push_back(from_us(peer, each));
  EXPECT_TRUE(nic.sent() == expected);
  EXPECT_EQ(port->counters().unsent, 1U);
}

TEST_P(dpdk_network, a_backlog_for_one_port_is_not_lost_by_polling_the_others) {
  const auto busy = open().open_line({line_a});
  const auto quiet = network->open_line({line_b});
  const Payloads sent = numbered(nic.model.descriptors);
  for (const std::string& payload : sent) nic.arrive(to_us(line_a, payload));
  Payloads received;
  for (std::size_t round = 0; round < sent.size() / burst_max; ++round) {
    for (int turn = 0; turn < 40; ++turn) EXPECT_TRUE(quiet->receive().empty());
    for (const Datagram& datagram : busy->receive())
      received.emplace_back(as_text(datagram.payload));
  }
  EXPECT_TRUE(received == sent);
}

TEST_P(dpdk_network, a_port_that_is_never_read_loses_only_its_own_frames) {
  const auto line = open().open_line({line_a});
  const auto unread = network->open_sender({own});
  for (const std::string& payload : numbered(200)) nic.arrive(to_us(own, payload));
  nic.arrive(to_us(line_a, "behind them"));
  Payloads received;
  for (int round = 0; round < 5 && received.empty(); ++round) received = poll(*line);
  EXPECT_EQ(received, Payloads{"behind them"});
  EXPECT_EQ(unread->counters().overflowed, 200 - inbox_frames_max);
}

TEST_P(dpdk_network, datagrams_of_every_size_go_once_in_order_through_partial_sends) {
  const auto port = open({.ip = own_ip, .vlan = 7}).open_sender({own, 9});
  calm(*port);
  nic.sends_in_part = true;
  Payloads payloads;
  for (std::size_t size = 0; size < 4 * 1473; ++size) {
    payloads.emplace_back(size % 1473, static_cast<char>(size * 31));
  }
  Frames wire;
  std::size_t taken = 0;
  for (int turn = 0; taken < payloads.size(); ++turn) {
    ASSERT_LT(turn, 100'000);
    const auto rest = std::span(payloads).subspan(taken);
    taken +=
        send(*port, {rest.begin(), rest.begin() + std::min<long>(50, std::ssize(rest))}, line_a);
    if (turn % 100 == 0) std::ranges::move(nic.sent(), std::back_inserter(wire));
  }
  std::ranges::move(nic.sent(), std::back_inserter(wire));
  ASSERT_EQ(wire.size(), payloads.size());
  for (std::size_t index = 0; index < wire.size(); ++index) {
    ASSERT_EQ(wire[index], from_us(line_a, payloads[index], 7, 9)) << index;
  }
}

TEST_P(dpdk_network, datagrams_wait_for_the_gateways_address_and_keep_their_order) {
  constexpr Endpoint server{distant_ip, 4000};
  const auto port = open({.ip = own_ip, .gateway = peer_ip}).open_sender({own});
  calm(*port);
  Payloads payloads = numbered(1000);
  payloads.resize(send(*port, payloads, server));
  EXPECT_EQ(payloads.size(), 256U);
  EXPECT_EQ(nic.sent(),
            Frames{arp_frame({text(broadcast_mac), text(own_mac)}, 1, own.address, peer_ip)});
  nic.sends_in_part = true;
  nic.arrive(peers_reply);
  EXPECT_TRUE(port->receive().empty());
  for (int turn = 0; send(*port, {"last"}, server) == 0; ++turn) ASSERT_LT(turn, 10'000);
  payloads.emplace_back("last");
  Frames expected;
  for (const std::string& payload : payloads) expected.push_back(from_us(server, payload));
  EXPECT_TRUE(nic.sent() == expected);
}

TEST_P(dpdk_network, a_silent_peer_of_a_bulk_port_holds_up_no_other) {
  const auto port = open().open_sender({.local = own, .bulk = true});
  calm(*port);
  nic.arrive(peers_reply);
  poll(*port);
  EXPECT_EQ(send(*port, numbered(1000), {peer_ip + 7, 1}), 1000U);
  EXPECT_EQ(port->counters().unsent, 1000U - 128);
  EXPECT_EQ(nic.sent().size(), 1U);
  const std::array<Outgoing, 3> mixed{
      {{as_bytes("one"), peer}, {as_bytes("two"), line_a}, {as_bytes("three"), peer}}};
  EXPECT_EQ(port->send(mixed), 3U);
  EXPECT_EQ(nic.sent(),
            (Frames{from_us(peer, "one"), from_us(line_a, "two", 0, 1), from_us(peer, "three")}));
}

TEST_P(dpdk_network, what_can_never_go_is_taken_and_counted) {
  const auto port = open().open_sender({own});
  calm(*port);
  EXPECT_EQ(send(*port, {std::string(1473, 'x'), "fits"}, line_a), 2U);
  EXPECT_EQ(send(*port, {"no route"}, {distant_ip, 1}), 1U);
  EXPECT_EQ(nic.sent(), Frames{from_us(line_a, "fits", 0, 1)});
  EXPECT_EQ(send(*port, {"no answer"}, peer), 1U);
  EXPECT_EQ(port->counters().unsent, 2U);
  for (int request = 0; request < 5; ++request) {
    now += 1s;
    poll(*port);
  }
  EXPECT_EQ(send(*port, numbered(1000), peer), 1000U);
  EXPECT_EQ(port->counters().unsent, 1003U);
  EXPECT_EQ(send(*port, {"still waiting when it closes"}, {peer_ip + 7, 1}), 1U);
}

TEST_P(dpdk_network, a_report_waits_out_a_full_queue_and_goes_first) {
  const auto line = open().open_line({line_a});
  const auto port = network->open_sender({own});
  calm(*line);
  EXPECT_LT(send(*port, numbered(5000), line_b), 5000U);
  nic.arrive(igmp_frame({}, peer_ip, all_hosts, v3_query(0, 0)));
  poll(*line);
  nic.sent();
  EXPECT_EQ(send(*port, {"later"}, line_b), 1U);
  EXPECT_EQ(nic.sent(), (Frames{report(is_ex, line_a.address), from_us(line_b, "later", 0, 1)}));
}

TEST_P(dpdk_network, the_pool_outlasts_full_queues_and_the_most_ports_all_full) {
  std::vector<std::unique_ptr<Port>> ports;
  ports.push_back(open().open_sender({own}));
  while (ports.size() < device_ports_max) {
    const auto index = static_cast<std::uint32_t>(ports.size());
    ports.push_back(network->open_line({{line_a.address + index, line_a.port}}));
  }
  EXPECT_PRED2(contains, error_of([&] { return network->open_sender({}); }), "64 ports open");
  EXPECT_EQ(send(*ports[0], numbered(1000), peer), 256U);
  send(*ports[0], numbered(5000), line_a);
  for (int request = 0; request < 400; ++request) {
    nic.arrive(arp_frame({}, 1, peer_ip + 9, own.address));
  }
  poll(*ports[0]);
  for (const auto& port : ports) {
    for (const std::string& payload : numbered(burst_max))
      nic.arrive(to_us(port->local(), payload));
    ASSERT_EQ(port->receive().size(), burst_max);
  }
  for (const auto& port : std::span(ports).subspan(1)) {
    for (const std::string& payload : numbered(inbox_frames_max)) {
      nic.arrive(to_us(port->local(), payload));
    }
    for (int round = 0; round < 5; ++round) poll(*ports[0]);
    ASSERT_TRUE(nic.filled.empty());
  }
  EXPECT_EQ(network->nic_counters()->pool_empty, 0U);
}

TEST_P(dpdk_network, fewer_ports_need_fewer_buffers) {
  const unsigned for_all = open().device().pool()->size;
  const auto only = open({.ports_max = 1}).open_line({line_a});
  EXPECT_EQ(for_all - nic.pool->size, (device_ports_max - 1) * (burst_max + inbox_frames_max));
  EXPECT_PRED2(contains, error_of([&] { return network->open_line({line_b}); }), "the most it can");
}

TEST_P(dpdk_network, the_nics_drops_are_kept_apart_from_an_empty_pool) {
  const auto line = open().open_line({line_a});
  for (const std::string& payload : numbered(nic.model.descriptors + 5U)) {
    nic.arrive(to_us(line_a, payload));
  }
  EXPECT_EQ(line->dropped(), 5U);
  EXPECT_EQ(network->nic_counters()->pool_empty, 0U);

  std::vector<rte_mbuf*> hoard;
  while (rte_mbuf* const buffer = rte_pktmbuf_alloc(nic.pool)) hoard.push_back(buffer);
  EXPECT_EQ(send(*line, {"no buffer"}, line_b), 0U);
  EXPECT_EQ(line->receive().size(), burst_max);
  rte_pktmbuf_free_bulk(hoard.data(), static_cast<unsigned>(hoard.size()));
  nic.stats.oerrors = 3;
  const NicCounters counters = *network->nic_counters();
  EXPECT_EQ(std::tuple(counters.dropped, counters.pool_empty, counters.send_errors),
            std::tuple(5U, 1U, 3U));
  const std::vector<NamedCounter> named = network->driver_counters();
  ASSERT_EQ(named.size(), 1U);
  EXPECT_EQ(named[0].name + std::to_string(named[0].value), "rx_out_of_buffer5");
}

TEST_P(dpdk_network, a_wrong_checksum_is_counted_unless_they_are_not_verified) {
  for (const bool verify : {true, false}) {
    const auto line = open({.verify_checksums = verify}).open_line({line_a});
    nic.arrive(to_us(line_a, "ip").replace(22, 1, "?"));
    nic.arrive(to_us(line_a, "udp").replace(42, 1, "U"));
    nic.arrive(to_us(line_a, "none").replace(40, 2, 2, 0));
    nic.arrive(to_us(line_a, "right"));
    // Only a kernel's interface excuses a checksum that is unfinished.
    const std::string half = integer(plain_sum(pseudo_header(peer_ip, line_a.address, 12)), 2);
    nic.arrive(to_us(line_a, "half").replace(40, 2, half));
    const Payloads all{"ip", "Udp", "none", "right", "half"};
    EXPECT_EQ(poll(*line), verify ? (Payloads{"none", "right"}) : all);
    EXPECT_EQ(line->counters().bad_checksums, verify ? 3U : 0U);
  }
}

TEST_P(dpdk_network, only_its_own_vlan_is_taken_whether_or_not_the_nic_strips_tags) {
  const auto line = open({.vlan = 7}).open_line({line_a});
  for (const bool strips : {false, true}) {
    nic.strips_tags = strips;
    nic.arrive(to_us(line_a, "untagged"));
    nic.arrive(to_us(line_a, "other", 8));
    nic.arrive(to_us(line_a, "stacked", 7).insert(12, integer(0x81000007, 4)));
    nic.arrive(to_us(line_a, "ours", 7));
    EXPECT_EQ(poll(*line), Payloads{"ours"});
  }
}

TEST_P(dpdk_network, it_joins_when_the_link_first_comes_up_and_after_every_flap) {
  nic.link_up = false;
  const auto line = open().open_line({line_a});
  for (const bool brief : {false, false, true}) {
    calm(*line);
    nic.set_link(false);
    if (!brief || !nic.model.link_interrupt) {
      wait_for_look();
      EXPECT_FALSE(line->link_up());
      EXPECT_EQ(send(*line, {"kept by the caller"}, line_b), 0U);
    }
    nic.set_link(true);
    wait_for_look();
    poll(*line);
    EXPECT_THAT(nic.sent(), ::testing::IsSupersetOf({announcement, report(to_ex, line_a.address)}));
  }
}

TEST_P(dpdk_network, a_reset_that_the_driver_asks_for_restores_everything) {
  const auto line = open({.ip = own_ip, .vlan = 7}).open_line({line_a});
  calm(*line);
  nic.stats.imissed = 4;
  nic.resets_to_refuse = 5;
  nic.hung = true;
  // Not on the thread that started the device, as in an engine.
  std::jthread([&] {
    for (int wait = 0; nic.hung && wait < 30'000; ++wait) {
      std::this_thread::sleep_for(1ms);
      static_cast<void>(line->wakeup());
    }
  }).join();
  EXPECT_FALSE(line->link_up());
  EXPECT_EQ(send(*line, {"kept by the caller"}, line_b), 0U);
  EXPECT_EQ(line->dropped(), 4U);
  for (int round = 0; round < 3; ++round) poll(*line);
  EXPECT_EQ(network->nic_counters()->resets, 1U);
  EXPECT_EQ(line->dropped(), 4U);
  EXPECT_THAT(nic.sent(), Contains(igmp_frame({.from = text(own_mac), .vlan = 7}, own.address,
                                              0xE0000016, v3_report({{to_ex, line_a.address}}))));
  nic.arrive(to_us(line_a, "again", 7));
  EXPECT_EQ(poll(*line), Payloads{"again"});
}

TEST_P(dpdk_network, a_frame_that_waited_has_the_time_of_its_arrival_if_the_nic_stamps) {
  for (const bool wanted : {true, false}) {
    const auto line = open({.nic_timestamps = wanted}).open_line({line_a});
    const bool stamps = wanted && (nic.model.receive_offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) != 0;
    // Learning the NIC's clock takes two readings that nothing interrupts.
    for (int round = 0;; ++round) {
      ASSERT_LT(round, 500);
      std::this_thread::sleep_for(20ms);
      now += 1s;
      poll(*line);
      const TimeNs arrival = utc_now() - 200'000'000;
      nic.arrive(to_us(line_a, "waited"), 200ms);
      nic.arrive(to_us(line_a, "fresh"));
      const std::span<const Datagram> burst = line->receive();
      ASSERT_EQ(burst.size(), 2U);
      ASSERT_EQ(burst[0].time != 0, stamps);
      if (!stamps || std::abs(burst[0].time - arrival) < 10'000'000) break;
    }
  }
}

TEST_P(dpdk_network, what_cannot_work_is_refused_or_logged_with_the_cause) {
  std::string log;
  nic.numa_node = 7;
  open({.polling_cpu = sched_getcpu(), .log = [&](std::string_view line) { log += line; }});
  EXPECT_PRED2(contains, log, "is not on NUMA node 7");
  EXPECT_PRED2(contains, error_of([&] { return network->open_sender({}); }), "(--ip)");
  EXPECT_NE(network->open_line({own}), nullptr);
  EXPECT_PRED2(contains, log, "answers no ARP");

  const auto line = open().open_line({{0, own.port}});
  EXPECT_EQ(line->local(), own);
  EXPECT_EQ(network->subnet_of(own.address)->prefix_bits, 24U);
  EXPECT_GE(network->open_sender({})->local().port, 49'152);
  EXPECT_PRED2(contains, error_of([&] { return network->open_sender({own}); }), "already in use");
  EXPECT_PRED2(contains, error_of([&] { return network->open_line({peer}); }), "is 192.0.2.2");
  EXPECT_PRED2(contains, error_of([&] { network->keep_route(distant_ip); }), "no --gateway");
  EXPECT_PRED2(contains, error_of([&] { network->keep_route(0x7F000001); }), "not another host");
  EXPECT_EQ(error_of([&] { network->keep_route(peer_ip); }), "");
  EXPECT_THAT(nic.sent(),
              Contains(arp_frame({text(broadcast_mac), text(own_mac)}, 1, own.address, peer_ip)));
}

}  // namespace
}  // namespace fanwire::port::testing
