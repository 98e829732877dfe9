#include <poll.h>

#include "engine/remote/story.hpp"

namespace fanwire::testing {
namespace {

using Pauses = EngineTest;

TEST_F(Pauses, hold_up_only_their_own_and_lose_nothing) {
  // More rings than a poller watches one by one, and fewer.
  for (const std::size_t count : {std::size_t{6}, std::size_t{150}}) {
    Stream& stream = host();
    const Sequence first = stream.last_sequence() + 1;
    Poller poller;
    std::vector<Subscription> subscriptions;
    for (std::size_t tag = 0; tag < count; ++tag) {
      SubscribeOptions options{.tag = tag};
      if (tag % 3 != 0) options.keys = {"odd", "even"};
      if (tag % 6 >= 4) options.until = Position::time(INT64_MAX);  // So that it has a gate.
      subscriptions.push_back(poller.subscribe(name, with_dir(options)));
    }
    std::vector<Sequence> next(count, first);
    std::vector<bool> paused(count);
    const auto on_message = [&](const Message& message) {
      EXPECT_FALSE(paused[message.tag]);
      ASSERT_EQ(message.sequence, next[message.tag]++);
    };
    std::mt19937 random(7);
    for (int round = 0; round <= 6; ++round) {
      for (std::size_t tag = 0; tag < count; ++tag) {
        paused[tag] = round != 6 && random() % 2 == 0;
        paused[tag] ? subscriptions[tag].pause() : subscriptions[tag].resume();
      }
      publish_numbered(stream, round == 3 ? 14'000 : 100, 50);
      eventually([&] {
        while (poller.poll(on_message) != 0) continue;
        for (std::size_t tag = 0; tag < count; ++tag) {
          if (!paused[tag] && next[tag] <= stream.last_sequence()) return false;
        }
        return true;
      });
    }
  }
}

TEST_F(Pauses, with_no_engine_a_paused_replay_lets_its_poller_sleep) {
  publish_numbered(host(), 100'000, 100);
  close();
  Subscriber subscriber =
      subscribe({.keys = {"odd"}, .from = Position::earliest()}, Wait::descriptor);
  Tally tally(1, 2);
  tally.read_through(subscriber, 1);
  subscriber.pause();
  eventually([&] {
    EXPECT_EQ(subscriber.poll([](const Message&) { ADD_FAILURE(); }, [](const Event&) {}), 0U);
    pollfd watched{subscriber.descriptor(), POLLIN, 0};
    return ::poll(&watched, 1, 0) == 0;
  });
  subscriber.resume();
  tally.read_through(subscriber, 99'999);
}

TEST_F(Pauses, a_ration_bounds_each_poll) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live({.keys = {"odd"}});
  subscriber.ration(30);
  publish_numbered(stream, 4000, 100);
  Sequence next = 1;
  eventually([&] {
    const auto on_message = [&](const Message& message) {
      EXPECT_EQ(message.sequence, std::exchange(next, next + 2));
    };
    EXPECT_LE(subscriber.poll(on_message), 60U);
    return next > 4000;
  });
}

}  // namespace
}  // namespace fanwire::testing
