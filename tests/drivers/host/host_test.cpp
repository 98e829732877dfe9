#include "host/host.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "fanwire/subscriber.hpp"
#include "feed/decoder.hpp"
#include "scratch_dir.hpp"

namespace fanwire::host {
namespace {

/// A synthetic protocol. A datagram is a digit that numbers it, and one message of two letters.
struct Letters {
  static constexpr std::string_view name = "letters";
  static constexpr std::size_t prefix_bytes = 2;

  static bool read_header(Bytes datagram, feed::Packet& packet) {
    if (datagram.empty()) return false;
    packet = {.session = {1},
              .first = std::to_integer<std::uint64_t>(datagram[0]) - '0',
              .count = 1,
              .blocks = datagram.subspan(1)};
    return true;
  }
  static Bytes message_at(const std::byte* block) { return {block, prefix_bytes}; }
  static std::string_view key_of(Bytes message) { return as_text(message).substr(0, 1); }
};

TEST(host, a_users_decoder_gets_the_lines_and_their_arbitration) {
  const ScratchDir dir;
  const auto sockets = port::open_socket_network();
  const auto open_port = [&] { return sockets->open_sender({.local = {0x7F000001, 0}}); };
  const auto sender = open_port();
  auto probes = std::array{open_port(), open_port()};
  const port::Endpoint a = probes[0]->local();
  const port::Endpoint b = probes[1]->local();
  probes = {};

  const FeedConfig feed{.lines = {{a}, {b}},
                        .decoder = [] { return feed::make_decoder(Letters{}); },
                        .reorder_wait = std::chrono::minutes(1)};
  Host host({.engine = {.dir = dir.path()}, .streams = {{.name = "s", .feed = feed}}});
  Subscriber subscriber("s", {.keys = {"x"}, .until = Position::sequence(3), .dir = dir.path()});
  const std::array<port::Outgoing, 4> datagrams{
      {{as_bytes("1xa"), a}, {as_bytes("3xc"), a}, {as_bytes("1xa"), b}, {as_bytes("2yb"), b}}};
  ASSERT_EQ(sender->send(datagrams), datagrams.size());

  std::jthread sequencer([&] { host.run(); });
  std::string received;
  while (subscriber.wait(std::chrono::minutes(1))) {
    subscriber.poll([&](const Message& message) { received += message.text(); });
  }
  host.stop();
  EXPECT_EQ(received, "xaxc");
}

}  // namespace
}  // namespace fanwire::host
