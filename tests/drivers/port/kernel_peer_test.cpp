// The DPDK network against Linux's own stack and bridge, each test in a new network namespace.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <map>
#include <thread>

#include "port/network.hpp"
#include "test_frames.hpp"

// DPDK 22.11's af_xdp driver keeps this after its device is closed and removed.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:xsk_umem__create\n"; }

namespace fanwire::port::testing {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Payloads = std::vector<std::string>;

constexpr Endpoint line_a{0xE9FC0001, 26'400};
constexpr Endpoint line_b{0xE8010101, 26'400};
constexpr Endpoint unjoined{0xE9FC0009, 26'400};

/// What a shell command prints. It fails the test if the command fails.
std::string run(const std::string& commands) {
  std::FILE* const pipe = popen(("set -e; " + commands).c_str(), "r");
  std::string output;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
  EXPECT_EQ(pclose(pipe), 0) << commands;
  return output;
}

bool send(Port& port, const std::string& payload, Endpoint to) {
  const Outgoing datagram{as_bytes(payload), to};
  return port.send({&datagram, 1}) == 1;
}

/// The device is on `near`, which is cabled to the port `far` of a bridge that has the kernel's
/// address. Another address of the kernel's lies beyond the subnet.
// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct kernel_peer : ::testing::Test {
  void SetUp() override {
    if (unshare(CLONE_NEWNET) != 0) {
      ASSERT_EQ(std::getenv("CI"), nullptr) << "cannot make a network namespace";
      GTEST_SKIP() << "needs root, for a network namespace";
    }
    run(R"(ip link add near type veth peer name far
           ip link add switch address 02:00:00:00:00:01 type bridge mcast_snooping 1
           ip link set far master switch
           ip address add 192.0.2.1/24 dev switch
           ip address add 198.51.100.1/32 dev lo
           for link in lo near far switch; do ip link set $link up; done)");
    kernel = open_socket_network({.ip = InterfaceAddress{peer_ip}});
  }

  void open(NetworkOptions options, const std::string& driver = "net_af_xdp0") {
    options.nic = driver + ",iface=near";
    network = open_network(options);
    ASSERT_TRUE(eventually([] { return contains(run("bridge link show"), "state forwarding"); }));
  }

  Port& keep(std::unique_ptr<Port> port) { return *ports.emplace_back(std::move(port)); }

  /// Polls every port, into `received`, until `done`.
  template <class Done>
  bool eventually(Done done) {
    for (const auto deadline = Clock::now() + 30s; Clock::now() < deadline;) {
      for (const auto& port : ports) {
        for (std::string& payload : drain(*port))
          received[port.get()].push_back(std::move(payload));
        static_cast<void>(port->wakeup());
      }
      if (done()) return true;
      std::this_thread::sleep_for(1ms);
    }
    return false;
  }

  bool arrives(Port& port, const std::string& payload) {
    return eventually([&] { return std::ranges::count(received[&port], payload) != 0; });
  }

  static bool bridge_knows(Endpoint line) {
    return contains(run("bridge mdb show"), "port far grp " + address_text(line.address));
  }

  std::unique_ptr<Network> kernel;
  std::unique_ptr<Network> network;
  std::vector<std::unique_ptr<Port>> ports;
  std::map<Port*, Payloads> received;
};

TEST_F(kernel_peer, the_kernel_finds_us_by_arp) {
  open({.ip = own_ip});
  Port& ours = keep(network->open_sender({}));
  Port& theirs = keep(kernel->open_sender({}));
  ASSERT_TRUE(send(theirs, "request", ours.local()));
  EXPECT_TRUE(arrives(ours, "request"));
}

TEST_F(kernel_peer, we_find_the_gateway_by_arp_and_the_kernel_accepts_every_size_and_buffer) {
  open({.ip = own_ip, .gateway = peer_ip});
  Port& ours = keep(network->open_sender({}));
  Port& server = keep(kernel->open_sender({{distant_ip, 0}}));
  // More than the pool has, in rounds that fit every queue.
  Payloads sent;
  for (int round = 0; round < 100; ++round) {
    for (int index = 0; index < 128; ++index) {
      sent.emplace_back(sent.size() % 1473, static_cast<char>(sent.size()));
      if (!send(ours, sent.back(), server.local())) {
        ASSERT_TRUE(eventually([&] { return send(ours, sent.back(), server.local()); }));
      }
    }
    ASSERT_TRUE(eventually([&] { return received[&server].size() >= sent.size(); })) << round;
  }
  EXPECT_TRUE(received[&server] == sent);
  ASSERT_TRUE(send(server, "answer", ours.local()));
  EXPECT_TRUE(arrives(ours, "answer"));
}

TEST_F(kernel_peer, our_multicast_reaches_a_socket_that_has_joined) {
  open({.ip = own_ip}, "net_af_packet0");
  Port& ours = keep(network->open_sender({}));
  Port& listener = keep(kernel->open_line({line_b, own_ip.address}));
  ASSERT_TRUE(eventually([&] { return send(ours, "out", line_b); }));
  EXPECT_TRUE(arrives(listener, "out"));
}

TEST_F(kernel_peer, two_devices_on_one_vlan_find_each_other_and_the_kernel_sees_nothing) {
  // XDP sees only a tag that is within the frame.
  run(R"(ethtool -K far txvlan off
         ip link add other type veth peer name other_far
         ip link set other_far master switch
         for link in other other_far; do ip link set $link up; done)");
  open({.ip = own_ip, .vlan = 7});
  const InterfaceAddress second_ip{own_ip.address + 1, 24};
  const auto second =
      open_network({.nic = "net_af_packet0,iface=other", .ip = second_ip, .vlan = 7});
  Port& ours = keep(network->open_sender({}));
  Port& theirs = keep(second->open_sender({}));
  EXPECT_TRUE(eventually([&] {
    send(ours, std::string(1472, 'v'), theirs.local());
    send(theirs, "back", ours.local());
    return !received[&ours].empty() && !received[&theirs].empty();
  }));
  EXPECT_EQ(run("ip -4 neighbour show"), "");
  ports.clear();
}

// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct snooping : kernel_peer, ::testing::WithParamInterface<int> {
  static void set_bridge(const std::string& settings) {
    run(fmt::format("ip link set switch type bridge mcast_igmp_version {} {}", GetParam(),
                    settings));
  }
};

INSTANTIATE_TEST_SUITE_P(igmp_version, snooping, ::testing::Values(2, 3),
                         ::testing::PrintToStringParamName());

TEST_P(snooping, answers_to_the_querier_keep_just_our_groups_flowing) {
  constexpr auto membership = 700ms;
  set_bridge(
      "mcast_query_interval 20 mcast_query_response_interval 10 mcast_membership_interval 70 "
      "mcast_startup_query_interval 20");
  set_bridge("mcast_querier 1");
  open({.ip = own_ip});
  Port& any = keep(network->open_line({line_a}));
  Port& specific = keep(network->open_line({line_b, peer_ip}));
  Port& rest = keep(network->open_line({}));
  Port& exchange = keep(kernel->open_sender({{peer_ip, 0}}));
  const auto start = Clock::now();
  eventually([&] { return Clock::now() > start + 4 * membership; });
  EXPECT_TRUE(eventually([&] {
    for (const Endpoint line : {unjoined, line_a, line_b}) send(exchange, "late", line);
    return !received[&any].empty() && !received[&specific].empty();
  }));
  EXPECT_EQ(received[&rest], Payloads{});
  // Polling goes on meanwhile, since a stall of this process lets the entry expire.
  EXPECT_TRUE(eventually([] {
    return contains(run("bridge mdb show"), "grp 232.1.1.1 src 192.0.2.1") == (GetParam() == 3);
  }));
}

/// With no querier and the default timers, only our own reports can explain the bridge's table.
TEST_P(snooping, the_bridge_sees_a_join_another_after_a_flap_and_a_leave) {
  set_bridge("");
  run("bridge link set dev far fastleave on");
  open({.ip = own_ip, .igmp_v2 = GetParam() == 2});
  Port& line = keep(network->open_line({line_a}));
  EXPECT_TRUE(eventually([] { return bridge_knows(line_a); }));
  const auto joined = Clock::now();
  eventually([&] { return Clock::now() > joined + 600ms; });  // The join's repeat has gone.

  run("ip link set far down");
  EXPECT_TRUE(eventually([&] { return !line.link_up() && !bridge_knows(line_a); }));
  run("ip link set far up");
  EXPECT_TRUE(eventually([&] { return line.link_up() && bridge_knows(line_a); }));

  ports.clear();
  network.reset();
  EXPECT_TRUE(eventually([] { return !bridge_knows(line_a); }));
}

}  // namespace
}  // namespace fanwire::port::testing
