// A feed handler with the engine inside it, so that subscribers are one hop from the wire.
//
//   feed_handler STREAM ADDR:PORT       takes MoldUDP64 or IEX-TP, unicast or multicast
#include "feed/feed_handler.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <iostream>

#include "feed/feed_inputs.hpp"
#include "port/network.hpp"

static std::atomic<fanwire::Engine*> running;

int main(int argc, char** argv) try {
  using namespace fanwire;
  if (argc != 3) throw Error("usage: feed_handler STREAM ADDR:PORT");
  // For a NIC, link fanwire-dpdk and call port::open_network({.nic = "0000:3b:00.0"}).
  const auto network = port::open_socket_network();
  const auto port = network->open_line({port::parse_endpoint(argv[2])});

  Engine engine;
  running = &engine;
  std::signal(SIGINT, [](int) { running.load()->stop(); });
  feed::FeedHandler handler(engine.open(argv[1]));
  feed::LineInput line(*port, handler);
  engine.run(std::array<Input*, 1>{&line});
  std::signal(SIGINT, SIG_DFL);

  handler.finish();
  std::cout << handler.totals().messages << " messages, " << handler.totals().gaps << " gaps\n";
} catch (const fanwire::Error& error) {
  std::cerr << "feed_handler: " << error.what() << '\n';
  return 1;
}
