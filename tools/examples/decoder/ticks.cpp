// Gives a made-up protocol two lines, arbitration and gaps.
//
//   ticks STREAM LINE_A LINE_B        as in: ticks t 239.1.1.1:5001 239.1.1.2:5002
//
// A datagram is a session (u32), its first message's number (u64) and a count (u8), little-endian.
// Each message follows its length (u8), and is text such as "AAPL 227.15".
#include <array>
#include <csignal>
#include <cstring>
#include <iostream>

#include "feed/decoder.hpp"
#include "feed/feed_inputs.hpp"
#include "port/network.hpp"

using namespace fanwire;

struct Ticks {
  static constexpr std::string_view name = "ticks";
  static constexpr std::size_t prefix_bytes = 1;

  static bool read_header(Bytes datagram, feed::Packet& packet) {
    constexpr std::size_t header_bytes = 13;
    if (datagram.size() < header_bytes) return false;
    std::memcpy(&packet.session.high, &datagram[0], 4);
    std::memcpy(&packet.first, &datagram[4], 8);
    packet.count = std::to_integer<std::uint32_t>(datagram[12]);
    packet.blocks = datagram.subspan(header_bytes);
    return true;
  }

  static Bytes message_at(const std::byte* block) {
    return {block + prefix_bytes, std::to_integer<std::size_t>(*block)};
  }

  static std::string_view key_of(Bytes message) {
    const std::string_view text = as_text(message);
    return text.substr(0, text.find(' '));
  }
};

static Engine* running = nullptr;

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: ticks STREAM LINE_A LINE_B");
  const auto network = port::open_socket_network();
  const auto port_a = network->open_line({port::parse_endpoint(argv[2])});
  const auto port_b = network->open_line({port::parse_endpoint(argv[3])});

  Engine engine;
  feed::FeedHandler handler(engine.open(argv[1]), {.lines = {argv[2], argv[3]}},
                            feed::make_decoder(Ticks()));
  feed::LineInput line_a(*port_a, handler, 0);
  feed::LineInput line_b(*port_b, handler, 1);

  running = &engine;
  for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, [](int) { running->stop(); });
  engine.run(std::array<Input*, 2>{&line_a, &line_b});
  for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, SIG_IGN);
  handler.finish();
} catch (const Error& error) {
  std::cerr << "ticks: " << error.what() << '\n';
  return 1;
}
