#include "port/dpdk_port.hpp"

#include <gtest/gtest.h>
#include <rte_mempool.h>
#include <sched.h>

#include <thread>

#include "port/frame.hpp"
#include "test_bytes.hpp"

namespace fanwire::port::testing {
namespace {

using Payloads = std::vector<std::string>;

int allowed_cpus() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  return CPU_COUNT(&cpus);
}

const int cpus_at_start = allowed_cpus();

std::size_t send(DpdkDevice& device, const std::string& payload, Endpoint destination = group) {
  const Datagram datagram{as_bytes(payload), sender, destination};
  return device.send({&datagram, 1});
}

TEST(dpdk_port, starting_dpdk_leaves_the_callers_cpus_alone) {
  const DpdkRingPair pair;
  EXPECT_EQ(allowed_cpus(), cpus_at_start);
}

TEST(dpdk_port, takes_only_its_address_and_port) {
  DpdkRingPair pair;
  const auto taken = [&](std::optional<Endpoint> destination) {
    DpdkPort port(pair.receiver(), destination);
    send(pair.sender(), "other port", {group.address, 1});
    send(pair.sender(), "other group", {group.address + 1, group.port});
    send(pair.sender(), "feed");
    Payloads payloads = drain(port);
    EXPECT_EQ(port.counters().frames, 3U);
    EXPECT_EQ(port.counters().ignored, 3 - payloads.size());
    return payloads;
  };
  EXPECT_EQ(taken(group), Payloads{"feed"});
  EXPECT_EQ(taken(Endpoint{0, group.port}), (Payloads{"other group", "feed"}));
  EXPECT_EQ(taken(std::nullopt).size(), 3U);
}

TEST(dpdk_port, a_silent_line_is_looked_at_less_often_until_a_frame_comes) {
  DpdkRingPair pair;
  DpdkPort port(pair.receiver());
  for (int sleep = 0; sleep < 2000; ++sleep) {
    ASSERT_EQ(port.wakeup().within, std::chrono::milliseconds(1));
  }
  EXPECT_EQ(port.wakeup().within, std::chrono::milliseconds(16));
  send(pair.sender(), "feed");
  drain(port);
  EXPECT_EQ(port.wakeup().within, std::chrono::milliseconds(1));
}

TEST(dpdk_port, a_full_ring_refuses_the_sender_and_no_buffer_leaks) {
  DpdkRingPair pair;
  DpdkPort port(pair.receiver());
  Payloads sent;
  while (send(pair.sender(), std::to_string(sent.size())) == 1) {
    sent.push_back(std::to_string(sent.size()));
    ASSERT_LT(sent.size(), 10'000U);
  }
  EXPECT_GT(sent.size(), 1000U);
  EXPECT_EQ(drain(port), sent);
  EXPECT_EQ(rte_mempool_in_use_count(pair.sender().pool()), 0U);
}

TEST(dpdk_port, datagrams_of_every_size_cross_threads_intact) {
  DpdkRingPair pair;
  Payloads sent;
  for (std::size_t size = 0; size < 3000; ++size) sent.emplace_back(size, static_cast<char>(size));
  sent.insert(sent.end(), 100, std::string(udp_payload_bytes_max, 'x'));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  const auto in_time = [&] { return std::chrono::steady_clock::now() < deadline; };
  DpdkPort port(pair.receiver());
  const std::jthread sending([&] {
    for (const std::string& payload : sent) {
      while (send(pair.sender(), payload) == 0 && in_time()) std::this_thread::yield();
    }
  });
  Payloads received;
  while (received.size() < sent.size() && in_time()) {
    for (std::string& payload : drain(port)) received.push_back(std::move(payload));
    std::this_thread::yield();
  }
  EXPECT_TRUE(received == sent);
}

TEST(dpdk_port, net_pcap_gives_tagged_and_jumbo_frames_and_counts_the_rest) {
  const std::string jumbo(9000, 'j');
  const ScratchFile file(
      pcap_file({ethernet(ip_packet("tagged"), {0x8100, 0x0800}), ethernet(ip_packet(jumbo)),
                 ethernet("arp", {0x0806}), ethernet(ip_packet("cut").substr(0, 29))}));
  for (int opening = 0; opening < 2; ++opening) {
    DpdkDevice device("net_pcap0,rx_pcap=" + file.path().string());
    DpdkPort port(device, group);
    EXPECT_TRUE(port.link_up());
    EXPECT_EQ(drain(port), (Payloads{"tagged", jumbo}));
    EXPECT_EQ(port.counters().ignored, 1U);
    EXPECT_EQ(port.counters().malformed, 1U);
    EXPECT_EQ(port.dropped(), 0U);
    EXPECT_PRED2(contains, error_of([&] { send(device, jumbo); }), "above the 1472");
  }
}

TEST(dpdk_port, a_device_that_cannot_be_opened_is_refused_with_the_cause) {
  const auto refusal = [](const std::string& arguments) {
    return error_of([&] { const DpdkDevice device(arguments); });
  };
  EXPECT_PRED2(contains, refusal("net_pcap0,rx_pcap=/no/such/file"), "No such file");
  EXPECT_PRED2(contains, refusal("net_nonsense0"), "cannot open the DPDK device 'net_nonsense0'");
}

}  // namespace
}  // namespace fanwire::port::testing
