#include "port/simulated_port.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace fanwire::port {
namespace {

using namespace std::chrono_literals;

/// Sends the numbers below 10,000, one every 10 µs, and returns those that arrive.
std::vector<int> carry(std::uint64_t seed, const Faults& faults) {
  Simulation simulation(seed);
  SimulatedPort from(simulation, {1, 1}, faults);
  SimulatedPort to(simulation, {2, 2});
  for (int number = 0; number < 10'000; ++number) {
    const std::string text = std::to_string(number);
    const Outgoing datagram = {as_bytes(text), to.local()};
    from.send({&datagram, 1});
    simulation.advance(10us);
  }
  std::vector<int> got;
  while (const auto within = to.wakeup().within) {
    simulation.advance(*within);
    for (const Datagram& datagram : to.receive()) {
      got.push_back(std::stoi(std::string(as_text(datagram.payload))));
    }
  }
  return got;
}

TEST(SimulatedPort, has_the_faults_that_it_is_given_and_a_seed_repeats_them) {
  const std::vector<int> sound = carry(1, {.delay = 1s});
  EXPECT_TRUE(sound.size() == 10'000 && std::ranges::is_sorted(sound));

  const Faults faults = {.loss = 0.2, .duplication = 0.1, .jitter = 1ms};
  const std::vector<int> got = carry(1, faults);
  const std::size_t distinct = std::set(got.begin(), got.end()).size();
  EXPECT_NEAR(static_cast<double>(distinct), 8000, 200);
  EXPECT_NEAR(static_cast<double>(got.size() - distinct), 800, 150);
  EXPECT_FALSE(std::ranges::is_sorted(got));
  EXPECT_EQ(got, carry(1, faults));
  EXPECT_NE(got, carry(2, faults));
}

}  // namespace
}  // namespace fanwire::port
