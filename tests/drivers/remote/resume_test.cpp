// Going on from connection to connection.

#include "drivers/remote/fixture.hpp"
#include "fanwire/replica.hpp"

namespace fanwire::testing {
namespace {

using Resuming = RemoteTest;

TEST_F(Resuming, every_kind_of_range_is_exact_across_kills_while_the_stream_grows) {
  Stream& stream = serve({.segment_bytes = segment_bytes_min, .recorded_time = true});
  publish_story(stream, 400, 300);
  for (const Position& from : {Position::earliest(), Position::time(150), Position::snapshot()}) {
    for (const Lines& keys : {Lines{}, Lines{"k1", "k2", "k3", "k4"}}) {
      const Lines expected = history({.keys = keys}, from);
      // Enough for the start, and then part of the range.
      const std::int64_t share = from.kind == Position::Kind::snapshot ? 2000 : 30'000;
      first_server.port.bytes_left = share;
      Subscriber subscriber(
          name, remotely({.keys = keys,
                          .from = from,
                          .until = Position::now(),
                          .remote = connect({first_server.address()}, {.keep_trying = true})}));
      Story story;
      for (int kills = 0; kills < 2; ++kills) {
        story.read_until(subscriber,
                         [&] { return subscriber.done() || first_server.port.bytes_left <= 0; });
        first_server.kill();
        // The end is fixed only once the subscriber has been told of it.
        if (story.count(Kind::subscribed) != 0) publish_story(stream, 20, 300);
        if (kills == 0) first_server.port.bytes_left = share;
        first_server.start(stream, dir());
      }
      story.read_to_end(subscriber);
      EXPECT_TRUE(story.lines == expected) << story.lines.size() << " for " << expected.size();
      EXPECT_EQ(story.count(Kind::subscribed), 1);
      EXPECT_EQ(story.events.back().kind, Kind::end);
    }
  }
}

TEST_F(Resuming, a_start_at_now_misses_nothing_of_an_outage_and_the_outage_is_told) {
  Stream& stream = serve();
  publish_story(stream, 5);
  const Bookmark start = subscribe({.bookmarks = true}).bookmark();
  Story story;
  Subscriber subscriber = live(story);
  first_server.kill();
  story.read_until(subscriber, [&] { return story.count(Kind::engine_lost) != 0; });
  EXPECT_TRUE(contains(story.events.back().reason, first_server.address()));
  publish_story(stream, 100);
  first_server.start(stream, dir());
  story.read_until(subscriber, [&] { return story.count(Kind::caught_up) >= 2; });
  EXPECT_EQ(story.lines, history({.resume = start}));
  EXPECT_EQ(story.events.at(story.events.size() - 2).kind, Kind::engine_back);
}

TEST_F(Resuming, a_hundred_thousand_keys_and_changes_to_them_survive_a_move) {
  Stream& stream = serve();
  Lines keys;
  for (int i = 0; i < 100'000; ++i) keys.push_back(fmt::format("key-{}", i));
  Story story;
  Subscriber subscriber = live(story, {.keys = keys, .remote = both()});
  first_server.kill();
  subscriber.remove_key("key-1");
  subscriber.add_key("added");
  second_server.start(stream, dir());
  for (const char* key : {"key-0", "key-1", "other", "added", "key-99999"})
    check(stream.publish(key, "v"));
  story.read_until(subscriber, [&] { return story.lines.size() >= 3; });
  EXPECT_EQ(story.lines, (Lines{"1 key-0 v", "4 added v", "5 key-99999 v"}));
  EXPECT_EQ(story.count(Kind::changed), 1);
  EXPECT_EQ(subscriber.address(), second_server.address());
}

TEST_F(Resuming, a_peer_that_is_silent_cut_off_starving_or_draining_is_left) {
  Stream& stream = serve();
  const std::vector<std::function<void()>> troubles{
      [&] { first_server.port.bytes_left = 0; },
      [&] { first_server.gateway->set_upstream(name, {.cut_off = true}); },
      [&] { first_server.port.size_max = 600; }, [&] { first_server.gateway->drain(name); }};
  for (const auto& trouble : troubles) {
    const Bookmark start = subscribe({.bookmarks = true}).bookmark();
    Story story;
    Subscriber subscriber = live(story, {.remote = both()});
    second_server.start(stream, dir());
    trouble();
    publish_story(stream, 200, 100);
    const Lines expected = history({.resume = start});
    story.read_until(subscriber, [&] {
      return subscriber.address() == second_server.address() &&
             story.lines.size() >= expected.size();
    });
    EXPECT_TRUE(story.lines == expected);
    second_server.kill();
    first_server.kill();
    first_server.port.size_max = SIZE_MAX;
    first_server.start(stream, dir());
  }
}

TEST_F(Resuming, a_peer_that_is_behind_is_waited_for) {
  Stream& stream = serve();
  Bookmark ahead = subscribe({.bookmarks = true}).bookmark();
  ahead.pass(10);
  Subscriber subscriber(
      name, remotely({.remote = connect({first_server.address()}, {.keep_trying = true}),
                      .resume = ahead}));
  Story story;
  story.read_until(subscriber, [&] { return !story.events.empty(); });
  EXPECT_EQ(story.events.back().kind, Kind::engine_lost);
  for (int i = 0; i < 11; ++i) check(stream.publish("k", "v"));
  story.read_until(subscriber, [&] { return !story.lines.empty(); });
  EXPECT_EQ(story.lines, Lines{"11 k v"});
}

TEST_F(Resuming, a_subscriber_that_its_peer_has_forgotten_is_conflated_as_if_it_had_stayed) {
  Stream& stream = serve();
  Story story;
  Subscriber subscriber = live(story, {.on_lag = OnLag::conflate});
  first_server.kill();
  publish_numbered(stream, 30'000, 100);
  first_server.start(stream, dir());
  story.read_until(subscriber, [&] { return story.bookmark.at.next == 30'001; });
  EXPECT_EQ(story.lines.size(), 2U);
}

TEST_F(Resuming, a_minute_without_a_poll_is_no_news) {
  Stream& stream = serve();
  std::atomic<std::int64_t> minutes{0};
  const auto clock = [&] {
    return std::chrono::steady_clock::now().time_since_epoch() + minutes.load() * 60s;
  };
  first_server.kill();
  first_server.gateway
      .emplace(first_server.port, gateway::GatewayOptions{.dir = dir(), .clock = clock})
      .add(stream);
  first_server.gateway->start();
  Story story;
  Subscriber subscriber = live(
      story, {.remote = connect({first_server.address()}, {.timeout = 1000h, .clock = clock})});
  publish_story(stream, 100);
  eventually([&] {
    ++minutes;
    return stat().subscribers.empty();
  });
  publish_story(stream, 100);
  const Lines expected = history();
  story.read_until(subscriber, [&] { return story.lines.size() >= expected.size(); });
  EXPECT_EQ(story.lines, expected);
  EXPECT_EQ(story.count(Kind::failed), 0);
  first_server.kill();
}

TEST_F(Resuming, history_comes_from_upstream_and_then_it_returns) {
  Stream& stream = serve();
  publish_story(stream, 100);
  const ScratchDir relay_dir;
  Engine engine({.dir = relay_dir.path()});
  Replica replica(
      engine, name, small,
      {.stream_id = stream.id(), .epochs = read_range(name, dir()).epochs, .first_seq = 101});
  {
    Batch batch = replica.stream().batch(101);
    check(batch.publish("k", "v"));
    check(stream.publish("k", "v"));
  }
  Server relay;
  relay.start(replica.stream(), relay_dir.path());
  relay.gateway->set_upstream(name, {.addresses = {first_server.port.local()}});
  const SubscribeOptions all{.from = Position::earliest(),
                             .remote = connect({relay.address()}, patient)};
  Story story;
  Subscriber subscriber = live(story, all);
  story.read_until(subscriber, [&] { return subscriber.address() == relay.address(); });
  EXPECT_EQ(story.lines, history());
  EXPECT_EQ(story.count(Kind::caught_up), 1);

  first_server.kill();
  SubscribeOptions from_first = all;
  from_first.from = Position::sequence(1);
  Story partial;
  static_cast<void>(live(partial, from_first));
  EXPECT_EQ(partial.lines, (Lines{"gap 101 removed 1+100", "101 k v"}));
}

TEST_F(Resuming, a_function_is_asked_for_addresses_until_it_has_one) {
  Stream& stream = serve();
  int calls = 0;
  const auto find = [&](std::string_view asked) {
    EXPECT_EQ(asked, name);
    return ++calls < 3 ? Lines{} : Lines{second_server.address(), first_server.address()};
  };
  Story story;
  Subscriber subscriber = live(story, {.remote = connect_through(find, patient)});
  check(stream.publish("k", "v"));
  story.read_until(subscriber, [&] { return !story.lines.empty(); });
  EXPECT_EQ(subscriber.address(), first_server.address());
}

}  // namespace
}  // namespace fanwire::testing
