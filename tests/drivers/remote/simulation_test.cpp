// Reconnecting through a real gateway, on a seeded network.
#include "drivers/gateway/fixture.hpp"

namespace fanwire::gateway::testing {
namespace {

class Partitions : public GatewayTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(Partitions, of_any_length_on_a_lossy_path_lose_and_repeat_nothing) {
  std::mt19937 random(GetParam());
  const double loss = static_cast<double>(random() % 31) / 100;
  open({}, {.loss = loss, .duplication = 0.05, .delay = 1ms * (random() % 126), .jitter = 2ms});
  publish(*stream, 1000);
  Audience audience{remote()};
  const std::vector<std::vector<std::string>> keys{{}, {"k1", "k2", "k3"}};
  for (const auto& each : keys) audience.subscribe({.keys = each, .from = Position::earliest()});
  const auto run_for = [&](std::chrono::nanoseconds time, std::chrono::nanoseconds step) {
    const auto end = simulation.now() + time;
    run_until([&] {
      simulation.advance(step);
      audience.poll();
      return simulation.now() >= end;
    });
  };
  // Some are long enough for either end to give the connection up.
  for (int partition = 0; partition < 4; ++partition) {
    run_for(1ms * (random() % 1500), 3ms);
    publish(*stream, 300);
    run_for(1ms * (random() % 200), 3ms);
    port.faults().loss = 1;
    run_for(1ms * (random() % 20'000), 100ms);
    port.faults().loss = loss;
  }
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::vector<Sequence> expected = matching(keys[index], 1, stream->last_sequence());
    const Heard& heard = audience.heard[index];
    run_until([&] {
      simulation.advance(3ms);
      audience.poll();
      return heard.sequences.size() >= expected.size() || audience.subscriptions[index].ended();
    });
    EXPECT_TRUE(heard.sequences == expected) << heard.events.back().reason;
    EXPECT_EQ(heard.wrong, 0U);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Partitions, ::testing::Range(0U, 24U));

}  // namespace
}  // namespace fanwire::gateway::testing
