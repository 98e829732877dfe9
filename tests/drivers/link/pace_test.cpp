// How fast a sender goes. All times are the simulation's.
#include <fmt/core.h>

#include "rig.hpp"

namespace fanwire::link::test {
namespace {

constexpr double message_bytes = 45.5;

struct Case {
  double megabits;
  Duration round_trip;
  Duration buffer;
  double loss = 0;
};

struct Outcome {
  double use;       ///< Of the bottleneck's rate, by data that was delivered.
  double overflow;  ///< Of what was sent.
  Duration wait;    ///< At the bottleneck, on average.
};

/// Measures an endless replay, once it has settled.
Outcome replay(const Case& path, std::uint64_t seed = 1) {
  Rig rig(seed);
  rig.set_faults({.loss = path.loss, .delay = path.round_trip / 2});
  const double rate = path.megabits * 1e6 / 8;
  rig.down.bytes_per_second = rate;
  rig.down.buffer = path.buffer;
  rig.server.history = rig.server.count = 1'000'000'000;
  const Duration span =
      std::max(20 * path.round_trip, Duration(std::llround(4000 * 1472 / rate * 1e9)));
  rig.run(span + 100ms);

  const auto offered = std::exchange(rig.down.offered_bytes, 0);
  EXPECT_LT(static_cast<double>(std::exchange(rig.down.overflowed_bytes, 0)),
            0.4 * static_cast<double>(offered))
      << "it floods as it starts";
  rig.client.messages = 0;
  constexpr int samples = 100;
  Duration waits{};
  for (int sample = 0; sample < samples; ++sample) {
    rig.run(2 * span / samples);
    waits += rig.down.last_wait;
  }
  EXPECT_EQ(rig.client.faults, 0);
  EXPECT_FALSE(rig.client.end);
  const Outcome outcome{
      static_cast<double>(rig.client.messages) * message_bytes /
          (rate * std::chrono::duration<double>(2 * span).count()),
      static_cast<double>(rig.down.overflowed_bytes) / static_cast<double>(rig.down.offered_bytes),
      waits / samples};
  fmt::print(
      "{:5} Mbit/s, {:6} us, buffer {:7} us, loss {:4}: use {:.2f}, overflow {:.3f}, wait {} us\n",
      path.megabits, path.round_trip / 1us, path.buffer / 1us, path.loss, outcome.use,
      outcome.overflow, outcome.wait / 1us);
  return outcome;
}

TEST(LinkPace, replay_fills_a_slow_path_without_flooding_it) {
  for (const Case& path : {Case{1, 100us, 50ms}, Case{10, 100us, 5ms}, Case{10, 40ms, 5ms},
                           Case{10, 250ms, 50ms}, Case{100, 10ms, 1ms}, Case{1000, 100us, 1ms}}) {
    const Outcome outcome = replay(path);
    EXPECT_GT(outcome.use, 0.75);
    EXPECT_LT(outcome.overflow, 0.1);
  }
}

TEST(LinkPace, the_window_grows_to_fill_a_long_fast_path) {
  for (const bool keyed : {false, true}) {
    Rig rig;
    rig.set_faults({.loss = 0.001, .delay = 125ms});
    rig.server.history = rig.server.count = 1'000'000'000;
    if (keyed) rig.client.keys.emplace();
    for (Sequence each = 1; keyed && each < 60; ++each) {
      rig.client.keys->emplace(rig.server.journal.at(each).key());
    }
    rig.run(4s);
    rig.client.messages = 0;
    rig.run(1s);
    fmt::print("250 ms: {} messages a second\n", rig.client.messages);
    // The first window holds 66,000 messages, or 12,000 that are not consecutive.
    EXPECT_GT(rig.client.messages / 4, keyed ? 24'000 : 132'000);
    EXPECT_EQ(rig.client.faults, 0);
    EXPECT_LT(rig.server.sender->memory_bytes(), 1536 << 10);
  }
}

TEST(LinkPace, replay_leaves_a_deep_buffer_nearly_empty) {
  for (const Case& path : {Case{1, 20ms, 5s}, Case{10, 40ms, 2s}, Case{100, 1ms, 1s}}) {
    const Outcome outcome = replay(path);
    EXPECT_GT(outcome.use, 0.75);
    EXPECT_LT(outcome.wait, path.buffer / 25);
  }
}

TEST(LinkPace, one_percent_loss_keeps_most_of_the_rate) {
  for (const Case& path :
       {Case{5000, 20us, 1ms, 0.01}, Case{100, 10ms, 10ms, 0.01}, Case{10, 250ms, 100ms, 0.01}}) {
    EXPECT_GT(replay(path).use, 0.7);
  }
}

TEST(LinkPace, thirty_percent_loss_still_delivers_at_a_fair_rate) {
  for (const Case& path :
       {Case{100, 100us, 10ms, 0.3}, Case{100, 10ms, 10ms, 0.3}, Case{2, 250ms, 100ms, 0.3}}) {
    for (const std::uint64_t seed : {1, 2}) EXPECT_GT(replay(path, seed).use, 0.25);
  }
}

TEST(LinkPace, replays_share_a_slow_path_and_the_last_takes_it_over) {
  for (const Case& path : {Case{40, 100us, 30ms}, Case{40, 100us, 5ms}, Case{40, 100us, 1ms},
                           Case{40, 20ms, 20ms}, Case{10, 100us, 200ms}}) {
    const double rate = path.megabits * 1e6 / 8;
    std::deque<Rig> rigs;
    for (std::uint64_t seed = 1; seed <= 8; ++seed) {
      Rig& rig = rigs.emplace_back(seed);
      rig.set_faults({.delay = path.round_trip / 2, .jitter = 100us});
      rig.down.bytes_per_second = rate;
      rig.down.buffer = path.buffer;
      rig.down.free_at = rigs.front().down.free_at;
      rig.server.history = rig.server.count = 1'000'000'000;
    }
    constexpr int seconds = 4;
    constexpr int settling_seconds = 2;
    std::array<std::size_t, 8> order{0, 1, 2, 3, 4, 5, 6, 7};
    for (const int time : {settling_seconds, seconds - settling_seconds}) {
      for (Rig& rig : rigs) rig.client.messages = 0;
      for (const Instant end = rigs.front().now() + time * 1s; rigs.front().now() < end;) {
        const Instant next = rigs.front().now() + 200us;
        std::ranges::rotate(order, order.begin() + 1);
        for (const std::size_t each : order) rigs[each].run(next - rigs[each].now());
      }
    }
    double offered = 0;
    double overflowed = 0;
    Rig* slowest = &rigs.front();
    for (Rig& rig : rigs) {
      offered += static_cast<double>(rig.down.offered_bytes);
      overflowed += static_cast<double>(rig.down.overflowed_bytes);
      if (rig.client.messages < slowest->client.messages) slowest = &rig;
    }
    const auto share = [&](int time) {
      return static_cast<double>(std::exchange(slowest->client.messages, 0)) * message_bytes /
             rate / time;
    };
    const double least = share(seconds - settling_seconds);
    slowest->run(3s);
    const double alone = share(3);
    const double use = (offered - overflowed) / rate / seconds;
    fmt::print(
        "8 in {} Mbit/s, {} us, buffer {} us: use {:.2f}, overflow {:.3f}, least {:.3f}, alone "
        "{:.2f}\n",
        path.megabits, path.round_trip / 1us, path.buffer / 1us, use, overflowed / offered, least,
        alone);
    EXPECT_GT(use, 0.8);
    EXPECT_LT(overflowed / offered, 0.12);
    EXPECT_GT(least, 1.0 / 8 / 3);
    EXPECT_GT(alone, 0.6);
  }
}

TEST(LinkPace, it_follows_a_path_that_slows_and_recovers) {
  Rig rig;
  rig.set_faults({.delay = 1ms});
  rig.down.buffer = 10ms;
  rig.server.history = rig.server.count = 1'000'000'000;
  for (const double rate : {1e7, 5e5, 1e7}) {
    rig.down.bytes_per_second = rate;
    rig.run(1s);
    rig.down.offered_bytes = 0;
    rig.run(500ms);
    EXPECT_NEAR(static_cast<double>(rig.down.offered_bytes) * 2 / rate, 1, 0.25) << rate;
  }
}

TEST(LinkPace, stalls_in_a_live_stream_leave_room_for_a_burst) {
  constexpr std::size_t bytes = 1000;
  Instant now = 1h;
  Congestion congestion(bytes, 100us, now);
  // The path takes a datagram each `interval`, if the sender has one and may send it.
  const auto flow = [&](Duration interval, int datagrams) {
    for (; datagrams != 0; --datagrams, now += interval) {
      if (!congestion.allows(now)) continue;
      const std::uint32_t sent = congestion.on_sent(bytes, now);
      congestion.on_feedback({sent, sent, 100us}, now);
    }
  };
  flow(10us, 10'000);
  for (int stall = 0; stall < 40; ++stall) {
    flow(100us, 1000);
    for (int rounds = 0; rounds < 4; ++rounds) {
      std::uint32_t sent = 0;
      for (; !congestion.window_full(); now += 1us) sent = congestion.on_sent(bytes, now);
      congestion.on_feedback({sent, sent, 100us}, now += 100ms);
    }
  }
  EXPECT_GT(congestion.bytes_per_second(), 0.7 * bytes / 10e-6);
}

TEST(LinkPace, repairs_are_capped_and_counted) {
  Rig rig;
  rig.set_faults({.loss = 0.2, .delay = 50us});
  rig.server.options.repairs_per_second_max = 200;
  rig.server.history = rig.server.count = 100'000;
  const double seconds = std::chrono::duration<double>(rig.run()).count();
  ASSERT_TRUE(rig.delivered());
  const SenderCounters& counters = rig.server.sender->counters();
  EXPECT_GT(counters.repairs, counters.datagrams / 6);
  EXPECT_LT(counters.repairs, counters.datagrams / 3);
  EXPECT_LT(static_cast<double>(counters.repairs), 200 * seconds + 33);
  EXPECT_GT(counters.repairs_capped, 0);
}

TEST(LinkPace, reordering_soon_stops_causing_repairs) {
  Rig rig;
  rig.set_faults({.delay = 1ms, .jitter = 500us});
  rig.server.history = rig.server.count = 300'000;
  rig.run();
  ASSERT_TRUE(rig.delivered());
  EXPECT_LT(rig.server.sender->counters().repairs, rig.server.sender->counters().datagrams / 20);
}

}  // namespace
}  // namespace fanwire::link::test
