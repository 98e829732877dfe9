// Starts and ends that are still to come, paces, and limits to lag.
#include <fmt/core.h>
#include <poll.h>

#include "base/wall_clock.hpp"
#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using namespace std::chrono_literals;

using base::wall_time;

/// The parameter is the prefix: a ring of pointers, or everything.
class Gated : public EngineTest, public ::testing::WithParamInterface<const char*> {
 protected:
  static constexpr StreamOptions recording{.segment_bytes = segment_bytes_min,
                                           .recorded_time = true};

  [[nodiscard]] static SubscribeOptions wanting(SubscribeOptions options) {
    options.prefixes = {GetParam()};
    return options;
  }
  /// All up to the end, but for the events that come when they will.
  static Lines rest_of(Poller& poller) {
    Lines lines = take(poller, SIZE_MAX);
    std::erase_if(lines, [](const std::string& line) {
      return line.starts_with("caught_up") || line.starts_with("subscribed") ||
             line.starts_with("engine");
    });
    return lines;
  }
};
INSTANTIATE_TEST_SUITE_P(Keys, Gated, ::testing::Values("A", ""));

TEST_P(Gated, a_range_of_future_times_waits_and_has_only_its_own_gaps) {
  Stream& stream = host(recording);
  Subscriber subscriber =
      subscribe(wanting({.from = Position::time(20), .until = Position::time(40)}));
  check(stream.batch(10).gap(1, 1));
  check(stream.batch(10).publish("A", "early"));
  EXPECT_EQ(take(subscriber, 1), Lines{"subscribed 1"});
  EXPECT_FALSE(subscriber.wait(20ms));
  for (const char* text : {"first", "second"}) check(stream.batch(20).publish("A", text));
  EXPECT_EQ(take(subscriber, 3), (Lines{"2 A first", "3 A second", "caught_up 4"}));
  check(stream.batch(30).gap(2, 1));
  check(stream.batch(40).publish("B", "late"));
  check(stream.batch(50).gap(3, 1));
  check(stream.batch(50).publish("A", "later"));
  EXPECT_EQ(rest_of(subscriber), (Lines{"gap 4 feed 2+1", "end 4"}));
}

TEST_P(Gated, a_recording_ends_a_range_on_any_key_or_once_it_is_over) {
  Stream& stream = host(recording);
  Subscriber by_key = subscribe_live(wanting({.until = Position::time(20)}));
  Subscriber by_end = subscribe_live({.keys = {"A"}, .until = Position::time(30)});
  check(stream.batch(20).publish("B", "other"));
  EXPECT_EQ(rest_of(by_key), Lines{"end 1"});
  EXPECT_FALSE(by_end.wait(150ms));
  stream.set_recorded_time(false);
  EXPECT_EQ(rest_of(by_end), Lines{"end 2"});
}

TEST_P(Gated, the_clock_ends_a_range_on_a_quiet_stream_with_or_without_an_engine) {
  check(host().publish("A", "a"));
  for (int engines = 1; engines >= 0; --engines) {
    const TimeNs until = wall_time() + 50'000'000;
    Subscriber subscriber =
        subscribe(wanting({.from = Position::earliest(), .until = Position::time(until)}));
    EXPECT_EQ(rest_of(subscriber), (Lines{"1 A a", "end 2"}));
    EXPECT_GE(wall_time(), until);
    close();
  }
}

TEST_P(Gated, a_range_waits_for_a_batch_that_was_stamped_within_it_however_long_that_is_open) {
  Stream& stream = host();
  Batch batch = stream.batch();
  const TimeNs until = wall_time() + 1'000'000;
  Subscriber subscriber = subscribe_live(wanting({.until = Position::time(until)}));
  check(batch.publish("A", "slow"));
  eventually([&] { return stream.time_floor() > until; });
  EXPECT_LT(stream.settled_time(), until);
  EXPECT_FALSE(subscriber.wait(120ms));
  batch.commit();
  EXPECT_EQ(take(subscriber, 1), Lines{"1 A slow"});
}

TEST_P(Gated, a_source_number_is_awaited_across_engines) {
  host();
  close();
  Subscriber subscriber =
      subscribe(wanting({.from = Position::source("day", 103), .until = Position::sequence(3)}));
  EXPECT_EQ(take(subscriber, 2), (Lines{"subscribed 1", "engine_lost 1"}));
  Batch batch = host().batch();
  check(batch.begin_source("day", 100));
  for (const char* text : {"100", "101"}) check(batch.publish("A", text));
  check(batch.gap(102, 3));
  check(batch.publish("A", "105"));
  batch.commit();
  EXPECT_EQ(rest_of(subscriber), (Lines{"gap 3 feed 103+2", "3 A 105", "end 4"}));
}

TEST_P(Gated, a_pace_lets_no_message_go_early_however_the_poller_waits) {
  constexpr TimeNs apart_ns = 4'000;
  constexpr Sequence count = 20'000;  // More than a ring holds.
  Stream& stream = host();
  for (Sequence i = 0; i < count; ++i)
    check(stream.batch(static_cast<TimeNs>(i) * apart_ns).publish("A", "a"));
  for (int engines = 1; engines >= 0; --engines) {
    for (const Wait wait : {Wait::futex, Wait::descriptor, Wait::spin}) {
      const auto start = std::chrono::steady_clock::now();
      Subscriber subscriber = subscribe(
          wanting({.from = Position::earliest(), .until = Position::now(), .speed = 2}), wait);
      Sequence next = 1;
      while (!subscriber.done()) {
        const auto calls = subscriber.poll([&](const Message& message) {
          ASSERT_EQ(message.sequence, next++);
          ASSERT_GE(std::chrono::steady_clock::now() - start,
                    std::chrono::nanoseconds(message.time / 2));
        });
        if (calls != 0 || subscriber.done()) continue;
        pollfd readable{wait == Wait::descriptor ? subscriber.descriptor() : -1, POLLIN, 0};
        ASSERT_TRUE(wait == Wait::descriptor ? poll(&readable, 1, 60'000) == 1
                                             : subscriber.wait(60s));
      }
      EXPECT_EQ(next, count + 1);
    }
    close();
  }
}

TEST_P(Gated, a_pace_holds_live_messages_too_and_delays_no_other_subscription) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live(wanting({.speed = 1}));
  subscriber.subscribe(name, with_dir(wanting({.from = Position::sequence(2)})));
  check(stream.batch(0).publish("A", "now"));
  check(stream.batch(std::chrono::nanoseconds(1h).count()).publish("A", "in an hour"));
  const Lines lines = take(subscriber, 4);
  EXPECT_EQ(std::count(lines.begin(), lines.end(), "1 A now"), 1);
  EXPECT_EQ(std::count(lines.begin(), lines.end(), "2 A in an hour"), 1);
  EXPECT_FALSE(subscriber.wait(20ms));
}

TEST_P(Gated, conflation_keeps_each_latest_and_all_keyless_messages_and_gaps) {
  constexpr Sequence count = 300'000;
  Stream& stream = host();
  check(stream.publish("A0", "history"));
  check(stream.publish("A0", "history"));
  Subscriber subscriber =
      subscribe(wanting({.from = Position::earliest(), .on_lag = OnLag::conflate}));
  std::map<std::string, Sequence> published;
  std::vector<Sequence> keyless;
  std::vector<Sequence> gaps;
  std::map<std::string, Sequence> latest;
  std::vector<Sequence> got;
  std::vector<Sequence> got_keyless;
  std::vector<Sequence> got_gaps;
  for (int round = 0; round < 2; ++round) {
    for (Sequence i = 0; i < count; ++i) {
      const Sequence sequence = stream.last_sequence() + 1;
      if (i % 50'000 == 7) check(stream.batch().gap(gaps.emplace_back(sequence), 1));
      const std::string key = i % 9'000 == 5 ? ""
                              : i == 20'000  ? "A rare"
                                             : fmt::format("A{}", i % 100);
      check(stream.publish(key, "x"));
      if (key.empty()) keyless.push_back(sequence);
      published[key] = sequence;
    }
    while (got.empty() || got.back() < stream.last_sequence()) {
      ASSERT_TRUE(subscriber.wait(60s));
      subscriber.poll(
          [&](const Message& message) {
            got.push_back(latest[std::string(message.key())] = message.sequence);
            if (message.key().empty()) got_keyless.push_back(message.sequence);
          },
          [&](const Event& event) {
            if (event.kind == Event::Kind::gap) got_gaps.push_back(event.gap.first);
          });
    }
    EXPECT_EQ(latest, published);
  }
  EXPECT_EQ(got_keyless, keyless);
  EXPECT_EQ(got_gaps, gaps);
  EXPECT_EQ(std::adjacent_find(got.begin(), got.end(), std::greater_equal()), got.end());
  EXPECT_EQ(std::pair(got.at(0), got.at(1)), std::pair(Sequence{1}, Sequence{2}));
  EXPECT_LT(got.size(), count / 2);
}

TEST_P(Gated, disconnect_spares_history_and_those_that_keep_up) {
  Stream& stream = host();
  const auto publish = [&](int count) {
    for (int i = 0; i < count; ++i) check(stream.publish("A", "a"));
  };
  publish(50'000);
  Subscriber subscriber =
      subscribe(wanting({.from = Position::earliest(), .on_lag = OnLag::disconnect}));
  EXPECT_EQ(take(subscriber, 50'002).back(), "caught_up 50001");
  for (int round = 1; round <= 100; ++round) {
    publish(500);
    ASSERT_EQ(take(subscriber, 500).back(), fmt::format("{} A a", 50'000 + round * 500));
  }
  publish(50'000);
  const Lines lines = take(subscriber, SIZE_MAX);
  const Sequence next = 100'000 + lines.size();
  EXPECT_TRUE(contains(lines.back(), fmt::format("failed {} the subscription fell behind", next)));
  EXPECT_TRUE(contains(lines.back(), fmt::format("sequences {} to 150000", next)));
}

TEST_P(Gated, what_lies_beyond_the_end_is_no_lag) {
  Stream& stream = host(recording);
  Subscriber by_sequence =
      subscribe_live(wanting({.until = Position::sequence(1000), .on_lag = OnLag::conflate}));
  Subscriber by_time =
      subscribe_live(wanting({.until = Position::time(1001), .on_lag = OnLag::disconnect}));
  for (TimeNs time = 1; time <= 30'000; ++time) check(stream.batch(time).publish("A", "a"));
  for (Subscriber* subscriber : {&by_sequence, &by_time}) {
    const Lines lines = rest_of(*subscriber);
    EXPECT_EQ(lines.size(), 1001U);
    EXPECT_EQ(lines.back(), "end 1001");
  }
}

TEST_P(Gated, a_pace_misses_no_wake_up_between_close_messages) {
  constexpr std::size_t count = 20'000;
  Stream& stream = host();
  Subscriber subscriber = subscribe_live(wanting({.speed = 1}));
  {
    Batch batch = stream.batch(0);
    for (TimeNs i = 0; i < TimeNs{count}; ++i) {
      batch.set_time(i * 30'000 + i * i % 10'000);
      check(batch.publish("A", "a"));
    }
  }
  // With no timeout, as the look after one would hide the fault.
  for (std::size_t got = 0; got < count && subscriber.wait();) {
    subscriber.poll([&](const Message& message) { EXPECT_EQ(message.sequence, ++got); });
  }
}

TEST_P(Gated, increments_refuse_snapshots_and_conflation_for_good) {
  check(host().batch().note(incremental_note, "1"));
  for (int engines = 1; engines >= 0; --engines) {
    for (const SubscribeOptions& options : {SubscribeOptions{.from = Position::snapshot()},
                                            SubscribeOptions{.on_lag = OnLag::conflate}}) {
      EXPECT_TRUE(contains(error_of([&] { static_cast<void>(subscribe(wanting(options))); }),
                           "increments"));
    }
    close();
  }
}

TEST_P(Gated, nonsense_is_refused) {
  Stream& stream = host();
  for (const TimeNs time : {10, 20, 30}) check(stream.batch(time).publish("A", "a"));
  const auto refusal = [&](const SubscribeOptions& options) {
    return error_of([&] { static_cast<void>(subscribe(wanting(options))); });
  };
  EXPECT_TRUE(contains(refusal({.speed = -1}), "speed"));
  EXPECT_TRUE(contains(refusal({.speed = 1, .on_lag = OnLag::disconnect}), "paced"));
  EXPECT_TRUE(contains(refusal({.until = Position::snapshot()}), "only be a start"));
  EXPECT_TRUE(
      contains(refusal({.from = Position::time(2), .until = Position::time(1)}), "backwards"));
  EXPECT_TRUE(
      contains(refusal({.from = Position::sequence(3), .until = Position::time(20)}), "backwards"));
  EXPECT_TRUE(
      contains(refusal({.from = Position::time(30), .until = Position::sequence(1)}), "backwards"));
  EXPECT_EQ(refusal({.from = Position::time(20), .until = Position::time(20)}), "no error");
}

}  // namespace
}  // namespace fanwire::testing
