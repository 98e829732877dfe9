#include <poll.h>

#include <thread>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using Subscribe = EngineTest;
using namespace std::chrono_literals;

void publish_each(Stream& stream, std::initializer_list<const char*> keys) {
  for (const char* key : keys) check(stream.publish(key, "."));
}

TEST_F(Subscribe, keys_and_prefixes_overlap_without_repeats_and_keyless_reaches_all) {
  Stream& stream = host();
  publish_each(stream, {"AAPL"});
  const SubscribeOptions options{.keys = {"AAPL", "MSFT"}, .prefixes = {"AA", "AAP"}};
  Subscriber subscriber = subscribe_live(options);
  publish_each(stream, {"AAPL", "IBM", "MSFT", "", "AAL", "A", "MSFTX", "AA"});
  const Lines expected{"2 AAPL .", "4 MSFT .", "5  .", "6 AAL .", "9 AA ."};
  EXPECT_EQ(take(subscriber, 5), expected);
  EXPECT_EQ(history(options, Position::sequence(2)), expected);
}

TEST_F(Subscribe, history_merges_into_live_while_the_publisher_makes_no_calls) {
  Stream& stream = host();
  publish_each(stream, {"A", "B", "A"});
  Subscriber subscriber = subscribe({.keys = {"A"}, .from = Position::sequence(2)});
  EXPECT_EQ(take(subscriber, 3), (Lines{"subscribed 2", "3 A .", "caught_up 4"}));
  publish_each(stream, {"A"});
  EXPECT_EQ(take(subscriber, 1), Lines{"4 A ."});
}

TEST_F(Subscribe, a_change_names_the_sequence_at_which_it_took_effect) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live({.keys = {"A"}});
  publish_each(stream, {"A", "B", "B"});
  EXPECT_EQ(take(subscriber, 1), Lines{"1 A ."});
  subscriber.add_key("B");
  subscriber.remove_key("A");
  EXPECT_EQ(take(subscriber, 1), Lines{"changed 4"});
  publish_each(stream, {"A", "B"});
  EXPECT_EQ(take(subscriber, 1), Lines{"5 B ."});

  subscriber.add_prefix("");
  EXPECT_EQ(take(subscriber, 1), Lines{"changed 6"});
  publish_each(stream, {"C"});
  EXPECT_EQ(take(subscriber, 1), Lines{"6 C ."});

  subscriber.remove_prefix("");
  subscriber.remove_key("B");
  publish_each(stream, {"B", "C", ""});
  EXPECT_EQ(take(subscriber, 2), (Lines{"changed 7", "9  ."}));
  EXPECT_TRUE(contains(error_of([&] { subscriber.add_key(std::string(256, 'k')); }), "255"));
}

TEST_F(Subscribe, a_range_in_the_future_waits_and_ends_even_on_a_quiet_key) {
  Stream& stream = host();
  const auto from = Position::sequence(3);
  const auto until = Position::sequence(5);
  Subscriber all = subscribe({.from = from, .until = until});
  Subscriber quiet = subscribe({.keys = {"quiet"}, .from = from, .until = until});
  publish_each(stream, {"quiet", "quiet"});
  EXPECT_EQ(take(all, 2), (Lines{"subscribed 3", "caught_up 3"}));
  EXPECT_EQ(take(quiet, 2), (Lines{"subscribed 3", "caught_up 3"}));
  publish_each(stream, {"A", "A", "A", "quiet"});
  EXPECT_EQ(take(all, 9), (Lines{"3 A .", "4 A .", "5 A .", "end 6"}));
  EXPECT_EQ(take(quiet, 9), Lines{"end 6"});
  EXPECT_TRUE(quiet.ended());
  EXPECT_TRUE(
      contains(error_of([&] { static_cast<void>(subscribe({.from = until, .until = from})); }),
               "backwards"));
}

TEST_F(Subscribe, a_gap_reaches_everyone_once_and_is_never_silent) {
  Stream& stream = host();
  std::array subscribers{subscribe_live(), subscribe_live({.keys = {"A"}})};
  Subscriber careless = subscribe();
  check(stream.batch().gap(10, 3));
  for (Subscriber& subscriber : subscribers) {
    EXPECT_EQ(take(subscriber, 1), Lines{"gap 1 feed 10+3"});
    subscriber.add_key("B");
    EXPECT_EQ(take(subscriber, 1), Lines{"changed 1"});
  }
  EXPECT_EQ(history(), Lines{"gap 1 feed 10+3"});
  publish_each(stream, {"A"});
  for (Subscriber& subscriber : subscribers) EXPECT_EQ(take(subscriber, 1), Lines{"1 A ."});
  EXPECT_TRUE(contains(error_of([&] { careless.run([](const Message&) {}); }), "10 to 12"));
  EXPECT_EQ(take(careless, 1).size(), 1U);
}

TEST_F(Subscribe, a_full_ring_drops_back_to_replay_and_returns) {
  constexpr Sequence count = 200'000;
  Stream& stream = host();
  Subscriber slow = subscribe_live({.keys = {"odd"}, .name = "slow"});
  Subscriber quiet = subscribe_live({.keys = {"none"}});
  Subscriber follower = subscribe_live();
  publish_numbered(stream, count);
  eventually([&] { return stat().counters.at("replay_parks") >= 1; });
  StreamStat seen = stat();
  ASSERT_EQ(seen.subscribers.size(), 3U);
  EXPECT_EQ(seen.subscribers[0].name, "slow");
  EXPECT_EQ(seen.subscribers[0].state, "replay");
  // A worker may have packed the first dozen odd messages, of which only the last is numbered.
  EXPECT_NEAR(static_cast<double>(seen.subscribers[0].lag), count, 11);
  eventually([&] { return stat().subscribers[1].lag == 0; });
  EXPECT_EQ(seen.subscribers[2].lag, count);

  Tally tally(1, 2);
  tally.read_through(slow, count - 1);
  Tally().read_through(follower, count);
  eventually([&] { return stat().subscribers[0].state == "live"; });
  publish_numbered(stream, 1);
  tally.read_through(slow, count + 1);
  EXPECT_EQ(tally.events, Lines{});
  seen = stat();
  EXPECT_EQ(seen.subscribers[0].fallbacks, 1U);
  EXPECT_EQ(seen.subscribers[0].lag, 0U);
  EXPECT_EQ(seen.subscribers[2].lag, 1U);
}

TEST_F(Subscribe, one_may_leave_with_the_last_entry_of_its_ring_still_open) {
  Stream& stream = host();
  const Subscriber scout = subscribe_live({.keys = {"head start", "odd", "even"}});
  std::optional leaver = subscribe_live({.keys = {"odd", "even"}});
  for (int i = 0; i < 5; ++i) publish_each(stream, {"head start"});
  publish_numbered(stream, 11'800);
  ASSERT_EQ(stat().counters.at("rings_filled"), 0U);
  while (stat().subscribers[0].state == "live") publish_numbered(stream, 1);
  leaver.reset();
  eventually([&] { return stat().subscribers.size() == 1; });
  // A worker runs behind, so the messages may have gone on until both rings were full.
  const auto counters = stat().counters;
  const std::uint64_t filled =
      counters.contains("workers_overrun") ? counters.at("rings_filled") : 1;

  Subscriber next = subscribe_live({.keys = {"A"}});
  publish_each(stream, {"A"});
  EXPECT_TRUE(contains(take(next, 1).at(0), " A ."));
  EXPECT_EQ(stat().counters.at("rings_filled"), filled);
}

TEST_F(Subscribe, a_reused_slot_gets_nothing_of_its_last_holder) {
  Stream& stream = host();
  publish_each(stream, {"old", "quiet"});
  Poller poller;
  poller.subscribe(name, with_dir({.keys = {"other"}}));
  Subscription first = poller.subscribe(name, with_dir({.keys = {"old", "quiet"}, .name = "me"}));
  take(poller, 4);
  first.close();
  poller.wait(0s);
  poller.subscribe(name, with_dir({.keys = {"new"}, .name = "me"}));
  take(poller, 2);
  publish_each(stream, {"old", "new"});
  EXPECT_EQ(take(poller, 1), Lines{"4 new ."});
  // The message dropped one stale identity, and the period's sweep finds the other two.
  EXPECT_GE(stat().counters.at("stale_identities_dropped"), 1U);
  eventually([&] { return stat().counters.at("stale_identities_dropped") == 3; });
}

TEST_F(Subscribe, a_descriptor_is_readable_only_when_there_is_work) {
  Stream& stream = host();
  for (const Lines& keys : {Lines{}, Lines{"A"}}) {
    Subscriber subscriber = subscribe_live({.keys = keys}, Wait::descriptor);
    std::size_t messages = 0;
    const auto readable = [&](int timeout_ms) {
      pollfd wanted{subscriber.descriptor(), POLLIN, 0};
      return poll(&wanted, 1, timeout_ms) == 1;
    };
    const auto serve = [&] {
      while (subscriber.poll([&](const Message&) { ++messages; }) != 0) {
      }
    };
    for (std::size_t round = 0; round < 3; ++round) {
      eventually([&] { return serve(), !readable(20); });
      EXPECT_EQ(messages, round);
      publish_each(stream, {"A"});
      EXPECT_TRUE(readable(60'000));
    }
  }
}

TEST_F(Subscribe, every_sleeper_is_woken_whatever_their_number_and_kind) {
  constexpr Sequence count = 60;
  Stream& stream = host();
  for (const std::size_t sleepers : {1U, 6U, 280U}) {
    const Sequence first = stream.last_sequence() + 1;
    std::atomic<std::size_t> received{0};
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < sleepers; ++i) {
      const Lines keys = i % 2 == 0 ? Lines{} : Lines{"odd", "even"};
      threads.emplace_back(
          [&](Subscriber subscriber) {
            Tally tally(first);
            for (Sequence last = first; last < first + count; ++last, ++received) {
              tally.read_through(subscriber, last);
            }
          },
          subscribe({.keys = keys}, i % 3 == 0 ? Wait::futex : Wait::descriptor));
    }
    for (std::size_t sent = 1; sent <= count; ++sent) {
      publish_numbered(stream, 1);
      eventually([&] { return received == sent * sleepers; });
    }
  }
}

TEST_F(Subscribe, stop_ends_a_wait_from_another_thread) {
  host();
  for (const Wait wait : {Wait::futex, Wait::spin, Wait::descriptor}) {
    Subscriber subscriber = subscribe_live({}, wait);
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(10ms);
      subscriber.stop();
    });
    EXPECT_FALSE(subscriber.wait());
    EXPECT_TRUE(subscriber.done());
  }
}

TEST_F(Subscribe, one_poller_serves_many_subscriptions_of_several_streams) {
  constexpr std::uint64_t per_stream = 600;
  constexpr std::uint64_t rounds = 5;  // Enough, unpolled, to lap the doorbell.
  const std::array streams{&host(), &engine().open("other", small)};
  Poller poller;
  for (std::uint64_t tag = 0; tag < 2 * per_stream; ++tag) {
    poller.subscribe(streams.at(tag % 2)->name(),
                     with_dir({.keys = {std::to_string(tag)}, .tag = tag}));
  }
  take(poller, 4 * per_stream);
  for (std::uint64_t i = 0; i < rounds * 2 * per_stream; ++i) {
    const std::uint64_t tag = i % (2 * per_stream);
    check(streams.at(tag % 2)->publish(std::to_string(tag), "."));
  }
  std::vector<std::uint64_t> counts(2 * per_stream);
  for (std::uint64_t total = 0; total < rounds * counts.size() && poller.wait(60s);) {
    total += poller.poll([&](const Message& message) {
      EXPECT_EQ(message.key(), std::to_string(message.tag));
      ++counts.at(message.tag);
    });
  }
  EXPECT_EQ(counts, std::vector(counts.size(), rounds));
}

TEST_F(Subscribe, long_replays_do_not_starve_a_live_subscription_in_the_same_poller) {
  constexpr std::size_t replays = 12;
  Stream& stream = host();
  publish_numbered(stream, 300'000, 100);
  Poller poller;
  for (std::size_t i = 0; i < replays; ++i) {
    poller.subscribe(name, with_dir({.from = Position::earliest()}));
  }
  poller.subscribe(name, with_dir({.keys = {"live"}}));
  eventually([&] { return stat().counters.at("replay_parks") == replays; });
  eventually([&] { return stat().subscribers.back().state == "live"; });
  publish_each(stream, {"live"});
  // A worker has delivered that once it has taken on a later subscription.
  poller.subscribe(name, with_dir({.keys = {"later"}}));
  eventually([&] {
    const StreamStat seen = stat();
    return seen.subscribers.size() == replays + 2 && seen.subscribers.back().state == "live";
  });
  bool heard = false;
  for (int polls = 0; polls < 20; ++polls) {
    poller.poll([&](const Message& message) { heard = heard || message.key() == "live"; });
  }
  EXPECT_TRUE(heard);
}

TEST_F(Subscribe, a_handler_that_throws_loses_nothing_for_any_follower) {
  Stream& stream = host();
  Poller poller;
  for (int i = 0; i < 3; ++i) poller.subscribe(name, with_dir());
  take(poller, 6);
  publish_numbered(stream, 10, 10);
  std::map<std::string, int> times;
  for (int i = 0; i < 15; ++i) {
    for (const std::string& line : take(poller, 2)) ++times[line];
  }
  EXPECT_EQ(times.size(), 10U);
  for (const auto& [line, count] : times) EXPECT_EQ(count, 3);
  EXPECT_FALSE(poller.wait(10ms));
}

TEST_F(Subscribe, with_no_engine_it_reads_the_files_and_then_waits_for_one) {
  publish_each(host(), {"A"});
  close();
  Subscriber subscriber = subscribe({.keys = {"A", "B"}, .from = Position::earliest()});
  EXPECT_EQ(take(subscriber, 3), (Lines{"subscribed 1", "1 A .", "engine_lost 2"}));
  publish_each(host(), {"B"});
  close();
  EXPECT_EQ(take(subscriber, 1), Lines{"2 B ."});
  Stream& stream = host();
  EXPECT_EQ(take(subscriber, 2), (Lines{"engine_back 3", "caught_up 3"}));
  publish_each(stream, {"A"});
  close();
  EXPECT_EQ(take(subscriber, 2), (Lines{"3 A .", "engine_lost 4"}));
  std::filesystem::remove_all(file(""));
  EXPECT_EQ(take(subscriber, 9), Lines{"failed 4 the stream 'ticks' was deleted"});
}

}  // namespace
}  // namespace fanwire::testing
