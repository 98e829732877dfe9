#include "port/socket_port.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <poll.h>

#include "port/descriptor.hpp"
#include "port/frame.hpp"
#include "test_bytes.hpp"

namespace fanwire::port::testing {
namespace {

using Payloads = std::vector<std::string>;

constexpr Endpoint any_loopback_port{INADDR_LOOPBACK, 0};

/// Multicast leaves by the loopback interface too.
void send_to(Endpoint destination, const Payloads& payloads) {
  const Descriptor out(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket");
  const in_addr loopback{htonl(INADDR_LOOPBACK)};
  ASSERT_EQ(setsockopt(out.get(), IPPROTO_IP, IP_MULTICAST_IF, &loopback, sizeof loopback), 0);
  const sockaddr_in address{AF_INET, htons(destination.port), {htonl(destination.address)}, {}};
  for (const std::string& payload : payloads) {
    ASSERT_GE(sendto(out.get(), payload.data(), payload.size(), 0,
                     reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
  }
}

/// Waits until `count` datagrams have been received or dropped.
Payloads collect(SocketPort& port, std::size_t count) {
  Payloads payloads;
  pollfd readable{port.wakeup().descriptor, POLLIN, 0};
  while (payloads.size() + port.dropped() < count && poll(&readable, 1, 5000) == 1) {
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
