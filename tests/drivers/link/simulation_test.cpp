// Exact delivery over bad paths. FANWIRE_SEED names the first seed, and FANWIRE_SEEDS how many.
#include "link/wire.hpp"
#include "rig.hpp"

namespace fanwire::link::test {
namespace {

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

TEST(LinkSimulation, every_seed_delivers_exactly_from_replay_into_live) {
  const std::uint64_t first = setting("FANWIRE_SEED", 1);
  const std::uint64_t seeds = setting("FANWIRE_SEEDS", 3000);
  std::uint64_t repairs = 0;
  std::uint64_t reconnections = 0;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    std::mt19937_64 random(seed);
    const auto one_of = [&]<class Value>(std::initializer_list<Value> values) {
      return values.begin()[random() % values.size()];
    };
    Rig rig(seed);
    // Stamps wrap within the first seconds.
    rig.simulation.advance(wire::tick * (1LL << 34) - rig.now() - 1ms * (random() % 2000));
    rig.server.started = rig.now();
    const Duration delay = one_of({20us, 1000us, 20'000us, 125'000us});
    const port::Faults faults{.loss = one_of({0.0, 0.01, 0.1, 0.3, 0.3}),
                              .duplication = one_of({0.0, 0.1}),
                              .delay = delay,
                              .jitter = delay * one_of({0, 1, 4}) / 4};
    rig.set_faults(faults);
    if (seed % 4 == 0) rig.share_secret();
    if (seed % 7 == 0) rig.down.takes_at_once = rig.up.takes_at_once = 3;

    const Shape shape{.keys = one_of({2U, 80U, 1000U}),
                      .key_step = one_of({1U, 97U}),
                      .varied = seed % 3 != 0,
                      .huge = seed % 100 == 0,
                      .first = one_of({1ULL, 0xFFFF'FF00ULL, 1ULL << 62})};
    Server& server = rig.server;
    server.journal = Journal(shape, seed);
    server.history = random() % 1200;
    server.count = server.history + 100;
    server.live_interval = delay / 5 + 200us;
    server.options = {.window_datagrams = one_of({4U, 64U, 2048U}),
                      .key_memory_bytes = one_of({8U, 4096U})};
    Client& client = rig.client;
    client.reconnects = true;
    client.options.datagram_bytes_max = one_of({548U, 1472U, 1472U});
    client.options.window_datagrams = one_of({2U, 32U, 256U, 256U});
    const auto any_key = [&] {
      return key_text(static_cast<std::uint32_t>(1 + random() % (shape.keys - 1)) * shape.key_step);
    };
    if (seed % 2 == 0) {
      client.keys.emplace();
      for (auto left = random() % 40; left != 0; --left) client.keys->insert(any_key());
    }

    for (int mishaps = 0; mishaps < 4 && !client.end; ++mishaps) {
      rig.run(server.live_interval * (1 + random() % 50));
      const Duration length = one_of({5ms, 300ms, 12'000ms});
      switch (random() % 6) {
        case 0:  // A partition, in one direction or both.
          rig.down.faults.loss = one_of({1.0, 1.0, faults.loss});
          rig.up.faults.loss = one_of({1.0, 1.0, faults.loss});
          rig.run(length);
          rig.set_faults(faults);
          break;
        case 1:
          client.paused_until = rig.now() + length;
          break;
        case 2:  // A restart.
          server.sender.reset();
          server.acceptor.reset();
          break;
        default:
          if (client.keys) client.toggle(any_key());
      }
    }
    rig.run(3600s);
    ASSERT_TRUE(rig.delivered()) << "seed " << seed;
    repairs += server.sender ? server.sender->counters().repairs : 0;
    reconnections += client.connections - 1;
  }
  if (seeds >= 100) {
    EXPECT_GT(repairs, seeds);
    EXPECT_GT(reconnections, seeds / 10);
  }
}

}  // namespace
}  // namespace fanwire::link::test
