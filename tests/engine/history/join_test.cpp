// Joining from far back, while the publisher goes on.
#include <thread>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

constexpr Sequence backlog = 10'000'000;
constexpr Sequence live_messages = 100'000;
constexpr Sequence key_count = 100;

/// Wants each message whose sequence is a multiple of `step`.
struct Joiner {
  void operator()(const Message& message) {
    const std::uint64_t number = detail::load_word(message.payload.data());
    if (message.sequence != next || number != next) {
      throw std::runtime_error("it wanted " + std::to_string(next) + ", and got " +
                               std::to_string(message.sequence));
    }
    next += step;
  }
  void operator()(const Event& event) {
    events.push_back(event.kind);
    if (event.kind != Event::Kind::caught_up) return;
    caught_up_at = event.sequence;
    EXPECT_EQ((event.sequence + step - 1) / step * step, next);
  }
  [[nodiscard]] bool done() const {
    return caught_up_at != 0 && next > caught_up_at + live_messages;
  }

  Sequence step;
  Sequence next = step;
  Sequence caught_up_at = 0;
  std::vector<Event::Kind> events = {};
};

using Join = EngineTest;

TEST_F(Join, from_ten_million_back_under_load_gives_each_message_once_and_catches_up_once) {
  Stream& stream = host({});
  std::vector<KeyId> keys;
  keys.reserve(key_count);
  for (Sequence i = 0; i < key_count; ++i) keys.push_back(stream.key(std::to_string(i)));
  const auto publish = [&](Sequence count) {
    Sequence sequence = stream.last_sequence();
    Batch batch = stream.batch();
    while (count-- > 0) {
      ++sequence;
      check(
          batch.publish(keys[sequence % key_count], Bytes(std::as_bytes(std::span(&sequence, 1)))));
    }
  };
  while (stream.last_sequence() < backlog) publish(1000);
  const std::jthread load([&](const std::stop_token& stop) {
    for (Sequence burst = 0; !stop.stop_requested(); ++burst) {
      publish(1 + burst % 97);
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  });

  Poller poller;
  std::array joiners{Joiner{1}, Joiner{25}, Joiner{key_count}};
  poller.subscribe(name, with_dir({.from = Position::earliest(), .tag = 0}));
  poller.subscribe(
      name, with_dir({.keys = {"0", "25", "50", "75"}, .from = Position::sequence(1), .tag = 1}));
  poller.subscribe(name, with_dir({.prefixes = {"0"}, .from = Position::time(1), .tag = 2}));
  const auto pass_on = [&](const auto& item) { joiners[item.tag](item); };
  while (!std::all_of(joiners.begin(), joiners.end(), std::mem_fn(&Joiner::done))) {
    ASSERT_LT(joiners[0].next, 3 * backlog) << "one never caught up";
    ASSERT_TRUE(poller.poll(pass_on, pass_on) != 0 || poller.wait(std::chrono::seconds(60)));
  }
  for (const Joiner& joiner : joiners) {
    EXPECT_EQ(joiner.events, (std::vector{Event::Kind::subscribed, Event::Kind::caught_up}));
    EXPECT_GT(joiner.caught_up_at, backlog);
  }
}

}  // namespace
}  // namespace fanwire::testing
