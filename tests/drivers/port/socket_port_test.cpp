#include "port/socket_port.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <numeric>

#include "base/fd.hpp"
#include "port/frame.hpp"
#include "port/network.hpp"
#include "test_bytes.hpp"

namespace fanwire::port::testing {
namespace {

using Payloads = std::vector<std::string>;

constexpr Endpoint any_loopback_port{INADDR_LOOPBACK, 0};

/// Multicast leaves by the loopback interface too.
void send_to(Endpoint destination, const Payloads& payloads) {
  const base::Fd out(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const in_addr loopback{htonl(INADDR_LOOPBACK)};
  ASSERT_EQ(setsockopt(out.get(), IPPROTO_IP, IP_MULTICAST_IF, &loopback, sizeof loopback), 0);
  const sockaddr_in address{AF_INET, htons(destination.port), {htonl(destination.address)}, {}};
  for (const std::string& payload : payloads) {
    ASSERT_GE(sendto(out.get(), payload.data(), payload.size(), 0,
                     reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
  }
}

/// False if nothing comes for seconds.
bool await(Port& port) {
  const Input::Wakeup wakeup = port.wakeup();
  pollfd readable{wakeup.descriptor, POLLIN, 0};
  return wakeup.within || poll(&readable, 1, 5000) == 1;
}

/// Waits until `count` datagrams have been received or dropped.
Payloads collect(Port& port, std::size_t count) {
  Payloads payloads;
  while (payloads.size() + port.dropped() < count && await(port)) {
    for (std::string& payload : drain(port)) payloads.push_back(std::move(payload));
  }
  return payloads;
}

TEST(socket_port, unicast_of_any_size_arrives_in_order) {
  SocketPort port({any_loopback_port});
  EXPECT_TRUE(port.receive().empty());
  Payloads payloads{"", std::string(udp_payload_bytes_max, 'x')};
  for (int number = 0; number < 70; ++number) payloads.push_back(std::to_string(number));
  send_to(port.destination(), payloads);
  EXPECT_TRUE(collect(port, payloads.size()) == payloads);
  EXPECT_EQ(port.counters().frames, payloads.size());
}

TEST(socket_port, each_listener_gets_its_own_group_only) {
  SocketPort first({{0xEFFF0001, 0}, INADDR_LOOPBACK});
  SocketPort twin({first.destination(), INADDR_LOOPBACK});
  SocketPort other({{0xEFFF0002, first.destination().port}, INADDR_LOOPBACK});
  send_to(first.destination(), {"one"});
  send_to(other.destination(), {"two"});
  EXPECT_EQ(collect(other, 1), Payloads{"two"});
  EXPECT_EQ(collect(first, 1), Payloads{"one"});
  EXPECT_EQ(collect(twin, 1), Payloads{"one"});
}

TEST(socket_port, a_burst_is_sent_past_datagrams_that_cannot_go_and_answers_come_back) {
  const auto network = open_socket_network();
  const auto server = network->open_line({any_loopback_port});
  const auto client = network->open_sender({any_loopback_port});
  Payloads payloads;
  for (int number = 0; number < 70; ++number) payloads.push_back(std::to_string(number));
  std::vector<Outgoing> burst;
  for (const std::string& payload : payloads) burst.push_back({as_bytes(payload), server->local()});
  const std::string too_large(udp_payload_bytes_max + 1, 'x');
  burst.insert(burst.begin() + 5, {as_bytes(too_large), server->local()});
  burst.push_back({{}, any_loopback_port});
  EXPECT_EQ(client->send(burst), burst.size());
  EXPECT_EQ(client->counters().unsent, 2U);
  EXPECT_EQ(collect(*server, payloads.size()), payloads);

  const Outgoing answer{as_bytes("answer"), client->local()};
  EXPECT_EQ(server->send({&answer, 1}), 1U);
  EXPECT_EQ(collect(*client, 1), Payloads{"answer"});
}

/// Runs of equal sizes, each ended by a shorter, a longer or an empty one. No two are alike.
Payloads runs_of_sizes() {
  Payloads payloads;
  const std::initializer_list<std::pair<std::size_t, int>> runs{
      {1472, 100}, {700, 1}, {8, 200}, {9, 3}, {0, 2}, {1473, 3}, {100, 2}, {0, 1}, {100, 1}};
  for (const auto& [size, count] : runs) {
    for (int made = 0; made < count; ++made) {
      payloads.push_back(std::to_string(payloads.size()));
      payloads.back().resize(size, 'x');
    }
  }
  return payloads;
}

TEST(socket_port, merged_runs_come_apart_as_they_were_sent) {
  const Payloads payloads = runs_of_sizes();
  const std::string joined = std::accumulate(payloads.begin(), payloads.end(), std::string());
  for (const bool merges : {true, false}) {
    SocketPort from({.destination = any_loopback_port, .bulk = true});
    SocketPort to({.destination = any_loopback_port, .bulk = merges});
    SocketPort other({.destination = any_loopback_port, .bulk = merges});
    std::vector<Outgoing> burst;
    std::size_t at = 0;
    for (const std::string& payload : payloads) {
      // Most lie end to end in memory, and some apart.
      const Bytes in_place = as_bytes(joined).subspan(at, payload.size());
      burst.push_back({burst.size() % 7 == 0 ? as_bytes(payload) : in_place, to.local()});
      at += payload.size();
    }
    burst.insert(burst.begin() + 10, {as_bytes(payloads[0]), other.local()});
    burst.insert(burst.begin() + 20, 2, {as_bytes(payloads[0]), any_loopback_port});
    EXPECT_EQ(from.send(burst), burst.size());
    EXPECT_EQ(from.counters().unsent, 2U);
    Payloads received;
    while (received.size() < payloads.size() && await(to)) {
      const auto datagrams = to.receive();
      EXPECT_LE(datagrams.size(), burst_max);
      for (const Datagram& datagram : datagrams) received.emplace_back(as_text(datagram.payload));
    }
    EXPECT_TRUE(received == payloads);
    EXPECT_TRUE(collect(other, 1) == Payloads{payloads[0]});
  }
}

TEST(socket_port, a_run_crosses_as_one_buffer_and_its_rest_keeps_the_port_awake) {
  SocketPort from({.destination = any_loopback_port, .bulk = true});
  SocketPort to({.destination = any_loopback_port, .bulk = true});
  const std::vector<Outgoing> burst(40, {as_bytes("same"), to.local()});
  ASSERT_EQ(from.send(burst), burst.size());
  ASSERT_TRUE(await(to));
  EXPECT_EQ(to.receive().size(), burst_max);
  EXPECT_EQ(to.wakeup().within, std::chrono::nanoseconds(0));
  EXPECT_EQ(to.receive().size(), burst.size() - burst_max);
  EXPECT_FALSE(to.wakeup().within);
}

TEST(socket_port, a_port_on_every_address_answers_from_the_one_that_was_asked) {
  SocketPort server({.destination = {}, .bulk = true});
  SocketPort client({any_loopback_port});
  const Endpoint asked{INADDR_LOOPBACK + 8, server.local().port};
  const Outgoing question{as_bytes("question"), asked};
  ASSERT_EQ(client.send({&question, 1}), 1U);
  ASSERT_TRUE(await(server));
  const Datagram heard = server.receive().front();
  EXPECT_EQ(heard.destination, asked);
  const Outgoing answer{as_bytes("answer"), heard.source, heard.destination.address};
  ASSERT_EQ(server.send({&answer, 1}), 1U);
  ASSERT_TRUE(await(client));
  EXPECT_EQ(client.receive().front().source, asked);
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// Sends it, and polls without sleep for it. Returns where it came from.
Endpoint pass(Port& from, Port& to, Endpoint destination, std::uint32_t source = 0) {
  const Outgoing datagram{as_bytes("ball"), destination, source};
  EXPECT_EQ(from.send({&datagram, 1}), 1U);
  for (int polls = 0; polls < 10'000'000; ++polls) {
    if (const auto burst = to.receive(); !burst.empty()) return burst.front().source;
  }
  return {};
}

TEST(socket_port, a_spinning_port_with_one_peer_connects_to_it_and_stays_open_to_others) {
  SocketPort server({.destination = {}, .bulk = true});
  std::optional<SocketPort> client(SocketOptions{.destination = any_loopback_port, .bulk = true});
  SocketPort other({any_loopback_port});
  const Endpoint asked{INADDR_LOOPBACK + 8, server.local().port};
  const Endpoint peer = client->local();
  const std::ptrdiff_t before = open_descriptors();
  const auto rally = [&] {
    for (int turn = 0; turn < 100; ++turn) {
      static_cast<void>(client->wakeup());  // It stays as it is.
      ASSERT_EQ(pass(*client, server, asked), peer);
      ASSERT_EQ(pass(server, *client, peer, asked.address), asked);
      for (int polls = 0; polls < 20; ++polls) ASSERT_TRUE(server.receive().empty());
    }
    ASSERT_EQ(open_descriptors(), before + 1);
  };
  rally();
  const std::string full(1400, 'x');
  for (int burst = 0; burst < 2; ++burst) {
    const std::vector<Outgoing> run(10, {as_bytes(full), asked});
    ASSERT_EQ(client->send(run), run.size());
    std::size_t count = 0;
    for (int polls = 0; count < run.size() && polls < 10'000'000; ++polls) {
      for (const Datagram& datagram : server.receive()) {
        EXPECT_TRUE(as_text(datagram.payload) == full && datagram.destination == asked);
        ++count;
      }
    }
    EXPECT_EQ(count, run.size());
  }
  EXPECT_EQ(pass(other, server, asked), other.local());
  EXPECT_PRED2(contains, error_of([&] { const SocketPort port({asked}); }), "already in use");

  // Its descriptor tells of everything again, once it is about to sleep.
  EXPECT_FALSE(server.wakeup().within);
  EXPECT_EQ(open_descriptors(), before);
  send_to(asked, {"wake"});
  EXPECT_EQ(collect(server, 1), Payloads{"wake"});

  // A peer that has gone is no error.
  rally();
  client.reset();
  const Outgoing lost{as_bytes("lost"), peer, asked.address};
  for (int turn = 0; turn < 40; ++turn) {
    EXPECT_EQ(server.send({&lost, 1}), 1U);
    EXPECT_TRUE(turn % 4 != 0 || server.receive().empty());
  }
  EXPECT_EQ(pass(server, other, other.local(), asked.address), asked);
  for (int polls = 0; polls < 20; ++polls) EXPECT_TRUE(server.receive().empty());
  EXPECT_EQ(open_descriptors(), before - 1);
  EXPECT_EQ(server.counters().unsent, 0U);
}

TEST(socket_port, lines_on_one_group_and_port_number_get_their_own_source_only) {
  const auto network = open_socket_network({.ip = InterfaceAddress{INADDR_LOOPBACK}});
  const auto first = network->open_line({{0xE8010101, 0}, INADDR_LOOPBACK});
  const auto second = network->open_line({first->local(), INADDR_LOOPBACK + 1});
  for (const std::uint32_t source : {INADDR_LOOPBACK + 2, INADDR_LOOPBACK + 1, INADDR_LOOPBACK}) {
    const std::string payload = address_text(source);
    const Outgoing datagram{as_bytes(payload), first->local()};
    EXPECT_EQ(network->open_sender({{source, 0}})->send({&datagram, 1}), 1U);
  }
  EXPECT_EQ(collect(*first, 1), Payloads{"127.0.0.1"});
  EXPECT_EQ(collect(*second, 1), Payloads{"127.0.0.2"});
}

TEST(socket_port, a_sender_has_its_ttl_and_subnet) {
  const auto network = open_socket_network();
  const auto port = network->open_sender({any_loopback_port, 7});
  int ttl = 0;
  socklen_t size = sizeof ttl;
  ASSERT_EQ(getsockopt(port->wakeup().descriptor, IPPROTO_IP, IP_MULTICAST_TTL, &ttl, &size), 0);
  EXPECT_EQ(ttl, 7);
  EXPECT_EQ(network->subnet_of(port->local().address)->prefix_bits, 8U);
  EXPECT_FALSE(network->subnet_of(0));
}

TEST(network, settings_that_cannot_work_are_refused) {
  const auto refusal = [](const auto& options) { return error_of([&] { check(options); }); };
  const auto on_nic = [&](const char* ip, const char* gateway = "0.0.0.0", std::uint16_t vlan = 1) {
    return refusal(
        NetworkOptions{"nic", parse_interface_address(ip), parse_address(gateway), vlan});
  };
  EXPECT_EQ(on_nic("10.0.0.2/24", "10.0.0.1", 4094), "");
  EXPECT_EQ(on_nic("10.0.0.0/31", "10.0.0.1"), "");
  EXPECT_EQ(on_nic("10.0.0.2/0", "11.0.0.1"), "");
  for (const char* ip : {"10.0.0.0/24", "10.0.0.255/24", "127.0.0.1/8", "233.252.0.1", "0.0.0.0"}) {
    EXPECT_PRED2(contains, on_nic(ip), "not an address that a NIC can have");
  }
  for (const char* gateway : {"10.0.1.1", "10.0.0.2", "10.0.0.255"}) {
    EXPECT_PRED2(contains, on_nic("10.0.0.2/24", gateway), "not another host of the subnet");
  }
  EXPECT_PRED2(contains, on_nic("10.0.0.2", "0.0.0.0", 4095), "not from 1 to 4094");
  EXPECT_PRED2(contains, refusal(NetworkOptions{.nic = "nic", .gateway = 1}), "needs --ip");
  EXPECT_PRED2(contains, refusal(NetworkOptions{.nic = "nic", .ports_max = 65}), "can carry 64");
  EXPECT_PRED2(contains, refusal(NetworkOptions{.vlan = 7}), "only with --nic");
  EXPECT_PRED2(contains, refusal(LineOptions{sender, sender.address}), "not a multicast group");
  EXPECT_PRED2(contains, refusal(LineOptions{group, group.address}), "is a group");
  EXPECT_PRED2(contains, refusal(SenderOptions{group}), "is a group");
}

TEST(socket_port, what_the_kernel_drops_is_counted) {
  SocketPort port({.destination = any_loopback_port, .buffer_bytes = 8192});
  EXPECT_EQ(port.buffer_bytes(), 8192U);
  send_to(port.destination(), Payloads(200, std::string(1000, 'x')));
  const std::size_t received = collect(port, 200).size();
  EXPECT_GT(port.dropped(), 0U);
  EXPECT_EQ(received + port.dropped(), 200U);
}

TEST(socket_port, an_address_that_cannot_be_used_is_named) {
  const SocketPort taken({any_loopback_port});
  EXPECT_EQ(error_of([&] { const SocketPort port({taken.destination()}); }),
            "cannot listen on " + to_string(taken.destination()) + ": Address already in use");
  EXPECT_EQ(error_of([] {
              const SocketPort port({group, 0xC0000201});
            }),
            "cannot join 233.54.12.111: no interface has the address 192.0.2.1");
}

}  // namespace
}  // namespace fanwire::port::testing
