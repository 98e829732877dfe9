// Remote subscriptions in a poller, as local ones are.
#include <poll.h>

#include <thread>

#include "drivers/remote/fixture.hpp"
#include "fanwire/detail/uplink.hpp"
#include "fanwire/remote_cursors.hpp"

namespace fanwire::testing {
namespace {

using Remotes = RemoteTest;

TEST_F(Remotes, wake_a_poller_under_each_wait_beside_a_local_subscription) {
  Stream& stream = serve();
  for (const Wait wait : {Wait::futex, Wait::spin, Wait::descriptor}) {
    Poller poller(wait);
    std::array<Story, 2> stories;
    const auto take = [&](const auto& item) { stories.at(item.tag)(item); };
    const auto read_until = [&](const auto& enough) {
      while (!enough()) {
        if (poller.poll(take, take) != 0) continue;
        if (wait != Wait::descriptor) {
          ASSERT_TRUE(poller.wait(60s));
        } else if (pollfd watched{poller.descriptor(), POLLIN, 0}; !enough()) {
          ASSERT_EQ(::poll(&watched, 1, 60'000), 1);
        }
      }
    };
    poller.subscribe(name, with_dir({.keys = {"k"}, .tag = 0}));
    read_until([&] { return stories[0].count(Kind::caught_up) != 0; });
    // It is closed at last, as its heartbeats would hide a local one that never wakes the poller.
    Subscription remote = poller.subscribe(name, remotely({.keys = {"k"}, .tag = 1}));
    for (std::size_t count = 1; count <= 4; ++count) {
      if (count == 4) remote.close();
      const std::jthread publisher([&] {
        std::this_thread::sleep_for(5ms);
        check(stream.publish("k", "v"));
      });
      read_until([&] {
        return stories[0].lines.size() == count && (count == 4 || stories[1].lines.size() == count);
      });
    }
    stories[0].lines.pop_back();
    EXPECT_EQ(stories[0].lines, stories[1].lines);
    EXPECT_EQ(stories[0].events.size(), 2U) << "the local one must not notice the other's coming";
  }
}

TEST_F(Remotes, stop_ends_a_run_from_another_thread) {
  serve();
  for (const Wait wait : {Wait::futex, Wait::spin, Wait::descriptor}) {
    Story story;
    Subscriber subscriber = live(story, {}, wait);
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(5ms);
      subscriber.stop();
    });
    subscriber.run(story, story);
    EXPECT_FALSE(subscriber.ended());
  }
}

TEST_F(Remotes, a_handler_may_throw_subscribe_or_ask) {
  Stream& stream = serve();
  publish_story(stream, 300);
  check(stream.publish("large", std::string(payload_bytes_max, 'x')));
  const Lines expected = history();
  const SubscribeOptions all = remotely({.from = Position::earliest(), .until = Position::now()});
  Poller poller;
  poller.subscribe(name, all);
  std::array<Story, 2> stories;
  const auto take = [&](const auto& item) {
    if (item.tag == 0 && stories[0].lines.size() == 100) {
      SubscribeOptions again = all;
      again.tag = 1;
      poller.subscribe(name, again);
      EXPECT_EQ(read_range(name, *all.remote).last_seq, 301U);
    }
    stories.at(item.tag)(item);
    if (stories.at(item.tag).lines.size() % 7 == 0) throw Error("enough");
  };
  while (!poller.done()) error_of([&] { poller.run(take, take); });
  for (const Story& story : stories) EXPECT_TRUE(story.lines == expected);
}

TEST_F(Remotes, changes_between_two_polls_are_told_once_and_hold_from_there) {
  Stream& stream = serve();
  Story story;
  Subscriber subscriber = live(story, {.keys = {"old"}});
  subscriber.remove_key("old");
  subscriber.add_key("new");
  subscriber.add_prefix("p");
  story.read_until(subscriber, [&] { return story.count(Kind::changed) != 0; });
  for (const char* key : {"old", "new", "p1", "other", ""}) check(stream.publish(key, "v"));
  story.read_until(subscriber, [&] { return story.lines.size() >= 3; });
  EXPECT_EQ(story.lines, (Lines{"2 new v", "3 p1 v", "5  v"}));
  EXPECT_EQ(story.count(Kind::changed), 1);
}

TEST_F(Remotes, a_paused_one_delivers_nothing_and_then_everything) {
  Stream& stream = serve();
  Story story;
  Subscriber subscriber = live(story);
  subscriber.pause();
  publish_story(stream, 1000);
  EXPECT_FALSE(subscriber.wait(100ms));
  subscriber.resume();
  const Lines expected = history();
  story.read_until(subscriber, [&] { return story.lines.size() >= expected.size(); });
  EXPECT_EQ(story.lines, expected);
}

TEST_F(Remotes, a_cursor_is_on_the_subscribers_host_and_holds_at_any_address) {
  Stream& stream = serve();
  second_server.start(stream, dir());
  publish_story(stream, 10);
  const SubscribeOptions options = remotely({.until = Position::now(), .cursor = "c"});
  {
    const Subscriber creator(name, options);
    EXPECT_TRUE(contains(error_of([&] { Subscriber(name, options); }), "is in use"));
  }
  for (const Server* server : {&first_server, &second_server}) {
    const Bookmark before = subscribe({.bookmarks = true}).bookmark();
    publish_story(stream, 10);
    SubscribeOptions there = options;
    there.remote = connect({server->address()}, patient);
    Subscriber subscriber(name, there);
    Story story;
    story.read_to_end(subscriber);
    subscriber.commit();
    EXPECT_EQ(story.lines, history({.resume = before}));
  }
  EXPECT_EQ(list_remote_cursors(name, options.dir).at(0).next_seq, 31U);
  EXPECT_TRUE(list_cursors(name, dir()).empty());
  delete_remote_cursor(name, "c", options.dir);
  EXPECT_TRUE(list_remote_cursors(name, options.dir).empty());
}

TEST_F(Remotes, questions_get_what_the_local_calls_give) {
  Stream& stream = serve();
  {
    Batch batch = stream.batch();
    check(batch.begin_source("feed", 100));
    check(batch.note("name", "not \xff text"));
    for (int i = 0; i < 3; ++i) check(batch.publish("k", "v"));
  }
  const std::shared_ptr<Remote> remote = remotely().remote;
  EXPECT_EQ(read_range(name, *remote).epochs, read_range(name, dir()).epochs);
  EXPECT_EQ(read_notes(name, *remote), read_notes(name, dir()));
  EXPECT_EQ(read_stat(name, *remote).last_seq, 3U);
  EXPECT_EQ(read_source_position(name, 3, *remote).value_or(Position{}).value, 102U);
  EXPECT_FALSE(read_source_position(name, 1, *remote));
}

TEST(Answers, a_malformed_one_is_an_error) {
  struct Babbler final : Remote {
    std::unique_ptr<detail::Uplink> open() override { throw Error("it only answers"); }
    std::string ask(std::string_view /*stream*/, std::string_view /*question*/) override {
      return text;
    }
    std::string text;
  } babbler;
  for (const std::string& text :
       {std::string(), std::string("\x01"), std::string(1'000'000, '\x81')}) {
    babbler.text = text;
    EXPECT_TRUE(
        contains(error_of([&] { static_cast<void>(read_range("s", babbler)); }), "malformed"));
  }
}

}  // namespace
}  // namespace fanwire::testing
