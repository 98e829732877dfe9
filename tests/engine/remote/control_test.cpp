#include "engine/remote/story.hpp"

namespace fanwire::testing {
namespace {

class Controls : public EngineTest {
 protected:
  static void publish_session(Stream& stream) {
    Batch batch = stream.batch();
    check(batch.begin_source("feed", 100));
    check(batch.note("zone", "UTC"));
    check(batch.publish("a", "1"));
    check(batch.publish("b", "2"));
    check(batch.publish("a", "3"));
    check(batch.gap(103, 7));
    check(batch.publish("b", "4"));
    check(batch.publish("a", "5"));
    check(batch.note("zone", ""));
  }

  /// The next messages, gaps and control records.
  static Lines take_records(Poller& poller, std::size_t count) {
    Lines lines;
    const auto on_event = [&](const Event& event) {
      const Control& control = event.control;
      if (event.kind == Event::Kind::gap) lines.push_back(line_of(event));
      if (event.kind != Event::Kind::control) return;
      lines.push_back(
          control.kind == Control::Kind::note
              ? fmt::format("note {} {}={}", event.sequence, control.name, control.value)
              : fmt::format("source {} {}:{}", event.sequence, control.name, control.number));
    };
    eventually([&] {
      poller.poll([&](const Message& message) { lines.push_back(line_of(message)); }, on_event);
      return lines.size() >= count;
    });
    return lines;
  }

  const Lines session_lines{"source 1 feed:100", "note 1 zone=UTC", "1 a 1", "2 b 2",       "3 a 3",
                            "gap 4 feed 103+7",  "4 b 4",           "5 a 5", "note 6 zone="};
};

TEST_F(Controls, come_in_order_live_replayed_and_with_no_engine) {
  Stream& stream = host();
  check(stream.batch().begin_source("earlier", 1));
  Subscriber live = subscribe_live({.controls = true});
  Subscriber plain = subscribe_live();
  publish_session(stream);
  EXPECT_EQ(take_records(live, session_lines.size()), session_lines);
  EXPECT_EQ(take_records(plain, 6).size(), 6U);
  for (int engines = 1; engines >= 0; --engines, close()) {
    Subscriber replay = subscribe({.from = Position::earliest(), .controls = true});
    const Lines lines = take_records(replay, session_lines.size() + 1);
    const auto first = std::ranges::find(lines, session_lines.front());
    EXPECT_EQ(Lines(first, lines.end()), session_lines);
  }
}

TEST_F(Controls, come_after_a_start_that_was_still_to_come) {
  Stream& stream = host();
  Subscriber waiting = subscribe({.from = Position::sequence(4), .controls = true});
  EXPECT_EQ(take(waiting, 1), Lines{"subscribed 4"});
  publish_session(stream);
  EXPECT_EQ(take_records(waiting, 4), Lines(session_lines.end() - 4, session_lines.end()));
}

TEST_F(Controls, with_keys_only_a_change_of_numbering_is_told) {
  Stream& stream = host();
  Subscriber live = subscribe_live({.keys = {"a"}, .controls = true});
  publish_session(stream);
  const Lines expected{"source 1 feed:100", "1 a 1", "3 a 3", "gap 4 feed 103+7",
                       "source 5 feed:111", "5 a 5"};
  EXPECT_EQ(take_records(live, expected.size()), expected);
  Subscriber late =
      subscribe({.keys = {""}, .prefixes = {""}, .from = Position::sequence(3), .controls = true});
  EXPECT_EQ(take_records(late, 6), (Lines{"source 3 feed:102", "3 a 3", "gap 4 feed 103+7",
                                          "source 4 feed:110", "4 b 4", "5 a 5"}));
}

}  // namespace
}  // namespace fanwire::testing
