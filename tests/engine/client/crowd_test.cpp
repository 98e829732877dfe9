// What changes its ways only among many: gated subscriptions, laggards, keys and streams.
#include <fmt/core.h>

#include <fstream>

#include "base/wall_clock.hpp"
#include "client/overlap.hpp"
#include "engine/fixture.hpp"
#include "stream/rota.hpp"

namespace fanwire::testing {
namespace {

class Crowd : public EngineTest {
 protected:
  static std::string key_of(std::size_t number) { return fmt::format("K{}", number); }

  /// One for each key below `count`, all live.
  std::vector<Subscription> subscribe_each(Poller& poller, std::size_t count,
                                           SubscribeOptions options) {
    std::vector<Subscription> subscriptions;
    for (options.tag = 0; options.tag < count; ++options.tag) {
      options.keys = {key_of(options.tag)};
      subscriptions.push_back(poller.subscribe(name, with_dir(options)));
    }
    EXPECT_EQ(take(poller, 2 * count).size(), 2 * count);
    EXPECT_FALSE(poller.ready());
    return subscriptions;
  }
};

TEST_F(Crowd, idle_gated_subscriptions_are_roused_by_their_own_messages) {
  Stream& stream = host();
  Poller poller;
  auto subscriptions = subscribe_each(poller, 40, {.on_lag = OnLag::disconnect});
  subscriptions[0].close();
  subscriptions[1].add_key("other");
  EXPECT_EQ(take(poller, 1).size(), 1U);
  for (std::size_t key = 1; key < 40; ++key) {
    const std::jthread publisher([&] { check(stream.publish(key_of(key), "x")); });
    EXPECT_EQ(take(poller, 1), Lines{fmt::format("{} K{} x", key, key)});
  }
  // The doorbell is lapped, so that its notice of the first message is lost.
  check(stream.publish("K39", "first"));
  for (std::size_t sent = 0; sent < 3000; ++sent) check(stream.publish(key_of(2 + sent % 30), "x"));
  EXPECT_EQ(std::ranges::count(take(poller, 3001), "40 K39 first"), 1);
}

TEST_F(Crowd, a_poller_misses_nothing_as_its_subscriptions_overlap_and_cease_to) {
  constexpr std::size_t count = 20;
  Stream& stream = host();
  Poller poller;
  const auto subscriptions = subscribe_each(poller, count, {});
  for (std::size_t sent = 0; sent < 1000; ++sent) {
    const bool for_all = sent / 100 % 2 == 0;
    const std::string key = for_all ? "" : key_of(sent % count);
    const std::jthread publisher([&] { check(stream.publish(key, "x")); });
    const Lines expected(for_all ? count : 1, fmt::format("{} {} x", sent + 1, key));
    ASSERT_EQ(take(poller, expected.size()), expected);
  }
  EXPECT_FALSE(poller.ready());
}

TEST_F(Crowd, idle_gated_subscriptions_are_ended_by_the_clock) {
  host();
  Poller poller;
  for (std::size_t key = 0; key < 40; ++key) {
    const Position until = Position::time(base::wall_time() + 100'000'000);
    poller.subscribe(name, with_dir({.keys = {key_of(key)}, .until = until}));
  }
  EXPECT_EQ(std::ranges::count(take(poller, SIZE_MAX), "end 1"), 40);
}

TEST_F(Crowd, rings_that_overflow_together_each_get_their_keys_in_order) {
  constexpr std::size_t keys = 12'000;
  constexpr std::size_t subscribers = 10;
  constexpr Sequence count = 600'000;
  Stream& stream = host({});
  Poller poller;
  // Each has enough keys for a bitmap of its own, and more in an index block than its ring holds.
  for (std::size_t tag = 0; tag < subscribers; ++tag) {
    SubscribeOptions options{.until = Position::sequence(count), .tag = tag};
    for (std::size_t key = tag; key < keys; key += subscribers) options.keys.push_back(key_of(key));
    poller.subscribe(name, with_dir(options));
  }
  EXPECT_EQ(take(poller, 2 * subscribers).size(), 2 * subscribers);
  for (Sequence sent = 0; sent < count;) {
    Batch batch = stream.batch();
    do {
      check(batch.publish(key_of(sent % keys), std::string(40, '.')));
    } while (++sent % 100 != 0);
  }
  std::vector<Sequence> received(subscribers);
  poller.run([&](const Message& message) {
    if (message.sequence != 1 + message.tag + subscribers * received[message.tag]++)
      throw Error("out of turn: " + line_of(message));
  });
  EXPECT_EQ(received, std::vector(subscribers, count / subscribers));
}

TEST_F(Crowd, damage_among_messages_of_one_size_costs_only_its_own) {
  Stream& stream = host();
  for (int sent = 1; sent <= 1000; ++sent) check(stream.publish("A", fmt::format("<{:06}>", sent)));
  close();
  std::fstream segment(file("0000000001.segment"));
  std::string bytes(1 << 16, '\0');
  segment.read(bytes.data(), std::ssize(bytes));
  segment.seekp(static_cast<std::streamoff>(bytes.find("<000700>"))).put('?').flush();
  const Lines lines = history();
  ASSERT_EQ(lines.size(), 1000U);
  EXPECT_EQ(Lines(&lines[698], &lines[701]),
            (Lines{"699 A <000699>", "gap 701 damaged 700+1", "701 A <000701>"}));
}

TEST_F(Crowd, a_ninth_stream_begins_with_small_segments_which_grow) {
  constexpr StreamOptions options{.segment_bytes = 2 * segment_bytes_min};
  Engine engine({.dir = dir()});
  for (std::size_t stream = 0; stream < 8; ++stream) engine.open(key_of(stream), options);
  Stream& ninth = engine.open(name, options);
  EXPECT_EQ(file_size(dir() / "K7" / "0000000001.segment"), options.segment_bytes);
  EXPECT_EQ(file_size(file("0000000001.segment")), segment_bytes_min);
  const std::string payload(payload_bytes_max, '.');
  for (int sent = 0; sent < 48; ++sent) check(ninth.publish("A", payload));
  EXPECT_EQ(file_size(file("0000000009.segment")), options.segment_bytes);
  EXPECT_EQ(history().size(), 48U);
}

TEST(Overlap, is_wide_only_while_messages_go_to_over_six_rings) {
  client::Overlap overlap;
  Sequence next = 1;
  bool wide = false;
  const auto is_wide_at = [&](int rings) {
    for (const Sequence end = next + 300; next < end; ++next) {
      for (int ring = 0; ring < rings; ++ring) overlap.note(next);
      wide = overlap.is_wide(wide);
    }
    return wide;
  };
  EXPECT_FALSE(is_wide_at(6));
  EXPECT_TRUE(is_wide_at(7));
  EXPECT_TRUE(is_wide_at(6));
  EXPECT_FALSE(is_wide_at(3));
}

TEST(Rota, a_busy_stream_is_in_every_pass_and_none_is_left_out_for_long) {
  constexpr std::size_t count = 100;
  stream::Rota rota;
  std::vector<int> polls(count);
  const auto poll = [&](std::size_t index) {
    ++polls.at(index);
    return std::size_t{index == 57 ? 1U : 0U};
  };
  EXPECT_EQ(rota.pass(count, true, poll), 1U);
  EXPECT_EQ(std::ranges::count(polls, 0), 0);
  polls.assign(count, 0);
  for (int pass = 0; pass < 25; ++pass) EXPECT_GE(rota.pass(count, false, poll), 1U);
  EXPECT_EQ(std::ranges::count(polls, 0), 0);
  EXPECT_LE(polls[80], 2);
  polls.resize(20);  // Streams were closed.
  EXPECT_EQ(rota.pass(20, false, poll), 0U);
}

}  // namespace
}  // namespace fanwire::testing
