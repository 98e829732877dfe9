// From an engine, through its gateway, to remote subscribers.
#include <netinet/in.h>
#include <poll.h>

#include "fixture.hpp"
#include "port/network.hpp"

namespace fanwire::gateway::testing {
namespace {

using Keys = std::vector<std::string>;
using Kind = Event::Kind;

// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct delivery : GatewayTest {
  /// Until the subscription has as many messages as `expected`, which they must be.
  void expect(Audience& audience, std::size_t index, const std::vector<Sequence>& expected) {
    const Heard& heard = audience.heard[index];
    run_until([&] { return audience.poll(), heard.sequences.size() >= expected.size(); });
    EXPECT_TRUE(heard.sequences == expected) << "subscription " << index;
    EXPECT_EQ(heard.wrong, 0U);
    EXPECT_EQ(heard.count(Kind::gap) + heard.count(Kind::failed), 0);
  }
  void await_live(Audience& audience) {
    run_until([&] { return audience.poll(), audience.live(); });
  }
  [[nodiscard]] SubscriberStat stat_of(std::string_view name) const {
    const StreamStat all = stat();
    const auto found = std::ranges::find(all.subscribers, name, &SubscriberStat::name);
    return found == all.subscribers.end() ? SubscriberStat{} : *found;
  }

  void hand_over(const GatewayOptions& options, const port::Faults& faults) {
    open(options, faults);
    publish(*stream, 20'000);
    Audience audience{remote()};
    const Keys keys{"k3", "k17"};
    audience.subscribe({.from = Position::earliest(), .name = "all"});
    audience.subscribe({.keys = keys, .from = Position::sequence(5000)});
    audience.subscribe({.from = Position::sequence(19'000), .until = Position::sequence(20'010)});
    // Publishing goes on from before the replays begin until after they have been handed over.
    int steps_while_live = 0;
    run_until([&] {
      audience.poll();
      publish(*stream, 1);
      const bool live = audience.heard[0].count(Kind::caught_up) != 0 &&
                        audience.heard[1].count(Kind::caught_up) != 0;
      return live && ++steps_while_live == 1000;
    });
    expect(audience, 0, matching({}, 1, stream->last_sequence()));
    expect(audience, 1, matching(keys, 5000, stream->last_sequence()));
    expect(audience, 2, matching({}, 19'000, 20'010));
    run_until([&] { return audience.poll(), audience.heard[2].count(Kind::end) == 1; });
    EXPECT_GT(stat_of("all").counters["repairs"], 0U);
  }
};

TEST_F(delivery, replay_hands_over_to_live_exactly_on_a_lossy_path) {
  hand_over({}, {.loss = 0.2, .duplication = 0.05, .delay = 2ms, .jitter = 1ms});
}

TEST_F(delivery, replay_hands_over_to_live_exactly_when_encrypted_and_far) {
  hand_over({.secret_file = write_secret()}, {.loss = 0.05, .delay = 60ms, .jitter = 5ms});
}

TEST_F(delivery, keys_are_filtered_before_they_are_sent) {
  open();
  Audience audience{remote()};
  audience.subscribe({.keys = {"k3"}, .name = "keyed"});
  await_live(audience);
  publish(*stream, 10'000);
  const std::vector<Sequence> expected = matching({"k3"}, 1, 10'000);
  expect(audience, 0, expected);
  SubscriberStat keyed = stat_of("keyed");
  EXPECT_EQ(keyed.address, "192.0.2.2:1");
  EXPECT_EQ(keyed.counters["messages"], expected.size());
  EXPECT_EQ(stat().counters["link_subscribers"], 1U);

  audience.subscriptions[0].close();
  run_until([&] { return audience.poll(), stat().subscribers.empty(); });
  EXPECT_EQ(stat().counters["link_messages"], expected.size());
  EXPECT_EQ(gateway->load(stream_name).subscribers, 0U);
}

TEST_F(delivery, a_receiver_that_does_not_read_holds_up_no_other_and_loses_nothing) {
  open();
  Audience audience{remote()};
  audience.subscribe({.name = "slow"});
  audience.subscribe({});
  await_live(audience);
  audience.subscriptions[0].pause();
  constexpr Sequence last = 200'000;
  publish(*stream, last);
  expect(audience, 1, matching({}, 1, last));
  EXPECT_LT(stat_of("slow").counters["messages"], last / 2);
  EXPECT_GT(stat_of("slow").lag, last / 2);
  EXPECT_GT(gateway->load(stream_name).lag_max, last / 2);
  audience.subscriptions[0].resume();
  expect(audience, 0, matching({}, 1, last));
  run_until([&] { return audience.poll(), gateway->load(stream_name).lag_max == 0; });
}

Keys unused_keys(std::size_t count) {
  Keys keys;
  while (keys.size() < count) keys.push_back("unused" + std::to_string(keys.size()));
  return keys;
}

TEST_F(delivery, a_hundred_thousand_keys_arrive_while_others_are_served) {
  open({}, {.loss = 0.02, .delay = 1ms});
  Audience audience{remote()};
  audience.subscribe({});
  await_live(audience);
  Keys keys = unused_keys(100'000);
  keys.back() = "k9";
  audience.subscribe({.keys = keys, .from = Position::earliest(), .name = "many"});
  run_until([&] { return audience.poll(), publish(*stream, 1), audience.live(); });
  publish(*stream, 1000);
  expect(audience, 0, matching({}, 1, stream->last_sequence()));
  expect(audience, 1, matching({"k9"}, 1, stream->last_sequence()));
  EXPECT_EQ(stat_of("many").keys, keys.size());
}

TEST_F(delivery, keys_change_at_the_sequence_that_is_told_even_as_they_grow_many) {
  open({}, {.loss = 0.1, .delay = 1ms});
  Audience audience{remote()};
  audience.subscribe({.keys = {"k1", "k2"}, .name = "growing"});
  await_live(audience);
  const Heard& heard = audience.heard[0];
  Subscription& subscription = audience.subscriptions[0];
  const auto changed_at = [&] {
    const std::size_t before = heard.events.size();
    run_until([&] { return audience.poll(), publish(*stream, 3), heard.events.size() > before; });
    EXPECT_EQ(heard.events.back().kind, Kind::changed);
    return heard.events.back().sequence;
  };
  publish(*stream, 500);
  subscription.remove_key("k2");
  const Sequence removed = changed_at();
  for (const std::string& key : unused_keys(3000)) subscription.add_key(key);
  subscription.add_key("k3");
  const Sequence added = changed_at();
  publish(*stream, 500);

  std::vector<Sequence> expected = matching({"k1", "k2"}, 1, removed - 1);
  std::ranges::copy(matching({"k1"}, removed, added - 1), std::back_inserter(expected));
  std::ranges::copy(matching({"k1", "k3"}, added, stream->last_sequence()),
                    std::back_inserter(expected));
  expect(audience, 0, expected);
  EXPECT_EQ(heard.count(Kind::subscribed), 1);
  EXPECT_EQ(heard.count(Kind::caught_up), 1);
  EXPECT_EQ(stat_of("growing").keys, 3002U);
  EXPECT_EQ(stat().counters["link_subscribers"], 1U);
}

// There are enough for their poller to listen to its doorbell, which rings while they have no ring.
TEST_F(delivery, those_of_one_poller_join_change_and_leave_at_once_and_lose_nothing) {
  constexpr std::size_t staying = 80;
  open();
  Audience audience{remote()};
  const auto key = [](std::size_t index) { return "k" + std::to_string(index % key_count); };
  const auto step = [&] {
    publish(*stream, 5);
    run_until([&, polls = 0]() mutable { return audience.poll(), ++polls == 3; });
  };
  for (std::size_t index = 0; index < staying + 20; ++index) {
    audience.subscribe({.keys = {key(index)}, .from = Position::earliest()});
    step();
  }
  await_live(audience);
  for (std::size_t index = 0; index < staying; ++index) {
    audience.subscriptions[index].add_key(key(index + 1));
    if (index % 4 == 0) audience.subscriptions[staying + index / 4].close();
    step();
    audience.subscriptions[index].remove_key(key(index));
    step();
  }
  for (std::size_t index = 0; index < staying; ++index) {
    const Heard& heard = audience.heard[index];
    run_until([&] { return audience.poll(), heard.count(Kind::changed) == 2; });
    const Sequence added = heard.events.end()[-2].sequence;
    const Sequence removed = heard.events.back().sequence;
    std::vector<Sequence> expected = matching({key(index)}, 1, added - 1);
    std::ranges::copy(matching({key(index), key(index + 1)}, added, removed - 1),
                      std::back_inserter(expected));
    std::ranges::copy(matching({key(index + 1)}, removed, stream->last_sequence()),
                      std::back_inserter(expected));
    expect(audience, index, expected);
  }
  run_until([&] { return audience.poll(), stat().subscribers.size() == staying; });
}

TEST_F(delivery, two_thousand_subscribers_each_get_their_own) {
  open({}, {.loss = 0.01, .delay = 1ms});
  Audience audience{remote()};
  const auto keys_of = [](std::size_t index) {
    return Keys{"k" + std::to_string(index % key_count)};
  };
  for (std::size_t index = 0; index < 2000; ++index) audience.subscribe({.keys = keys_of(index)});
  await_live(audience);
  EXPECT_EQ(stat().counters["link_subscribers"], 2000U);
  publish(*stream, 1000);
  for (std::size_t index = 0; index < 2000; ++index) {
    expect(audience, index, matching(keys_of(index), 1, 1000));
  }
}

/// On kernel sockets, in real time.
// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct on_sockets : ::testing::Test {
  ScratchDir scratch;
  Engine engine{{.dir = scratch.path()}};
  Stream& stream = engine.open(stream_name, {.segment_bytes = segment_bytes_min});
  std::unique_ptr<port::Network> network = port::open_socket_network();
  std::unique_ptr<port::Port> port =
      network->open_sender({.local = {INADDR_LOOPBACK}, .bulk = true});
  Gateway gateway{*port, {.dir = scratch.path()}};
};

TEST_F(on_sockets, a_thread_of_its_own_serves_messages_and_queries) {
  gateway.add(stream);
  gateway.start();
  publish(stream, 3000);
  Audience audience{connect({to_string(gateway.address())}, {.timeout = 60s}), Poller(Wait::futex)};
  audience.subscribe({.from = Position::earliest(), .name = "far"});
  const Heard& heard = audience.heard[0];
  while (heard.sequences.size() < 3100 && audience.poller.wait(60s)) {
    audience.poll();
    // One at a time, so that the gateway has to be woken for many of them.
    if (heard.sequences.size() == stream.last_sequence() && stream.last_sequence() < 3100) {
      std::this_thread::sleep_for(300us);
      publish(stream, 1);
    }
  }
  EXPECT_TRUE(heard.sequences == matching({}, 1, 3100));
  EXPECT_EQ(read_range(stream_name, *audience.remote).last_seq, 3100U);
  EXPECT_EQ(read_stat(stream_name, *audience.remote).subscribers.at(0).name, "far");
  fanwire::check(stream.batch().note("colour", "green"));
  EXPECT_EQ(read_notes(stream_name, *audience.remote).at("colour"), "green");
  EXPECT_THAT([&] { static_cast<void>(read_range("other", *audience.remote)); },
              ::testing::ThrowsMessage<Error>(HasSubstr("other")));
}

TEST_F(on_sockets, with_no_receiver_it_sleeps_for_good) {
  gateway.add(stream);
  EXPECT_NE(gateway.poll(), 0U);
  publish(stream, 10);
  EXPECT_EQ(gateway.poll(), 0U);
  const Input::Wakeup wakeup = gateway.wakeup();
  EXPECT_FALSE(wakeup.within);
  pollfd readable{wakeup.descriptor, POLLIN, 0};
  EXPECT_EQ(poll(&readable, 1, 0), 0);
}

TEST_F(delivery, a_message_wakes_a_gateway_that_sleeps_with_no_help_from_a_timer) {
  open();
  Audience audience{remote()};
  audience.subscribe({.keys = {key_of(1)}});
  audience.subscribe({.from = Position::earliest()});
  await_live(audience);
  for (Sequence last = 1; last <= 20; ++last) {
    Input::Wakeup wakeup;
    run_until([&] {
      audience.poll();
      wakeup = gateway->wakeup();
      pollfd readable{wakeup.descriptor, POLLIN, 0};
      return wakeup.within > 10ms && poll(&readable, 1, 0) == 0;
    });
    publish(*stream, 1);
    pollfd readable{wakeup.descriptor, POLLIN, 0};
    ASSERT_EQ(poll(&readable, 1, 60'000), 1);
    expect(audience, 1, matching({}, 1, last));
  }
}

}  // namespace
}  // namespace fanwire::gateway::testing
