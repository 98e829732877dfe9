#include <fstream>

#include "engine/remote/story.hpp"

namespace fanwire::testing {
namespace {

using Cause = BookmarkRefused::Cause;

class Bookmarks : public EngineTest {
 protected:
  Stream& host_recording() {
    return host({.segment_bytes = segment_bytes_min, .recorded_time = true});
  }

  /// Takes one message or gap from each subscription, and makes the next from its bookmark.
  [[nodiscard]] Lines read_in_steps(SubscribeOptions options,
                                    const std::function<void()>& between) {
    struct Enough {};
    options.bookmarks = true;
    for (Story story;; options.resume = story.bookmark) {
      Subscriber subscriber = subscribe(options);
      const std::size_t before = story.lines.size();
      const auto take = [&](const auto& item) {
        story(item);
        if (story.lines.size() != before) throw Enough{};
      };
      try {
        subscriber.run(take, take);
        return story.lines;
      } catch (const Enough&) {
        between();
      }
    }
  }

  [[nodiscard]] std::optional<Cause> refusal_of(const Bookmark& bookmark) {
    try {
      static_cast<void>(subscribe({.resume = bookmark}));
    } catch (const BookmarkRefused& refused) {
      return refused.cause();
    }
    return std::nullopt;
  }
};

TEST_F(Bookmarks, a_snapshot_that_resumes_after_its_keyless_message_keeps_the_next_gap) {
  {
    Batch batch = host_recording().batch(1);
    check(batch.publish("", "keyless"));
    check(batch.gap(2, 1));
    check(batch.publish("k", "keyed"));
  }
  const Lines steps =
      read_in_steps({.from = Position::snapshot(), .until = Position::now()}, [] {});
  EXPECT_EQ(steps.size(), 3U);
  EXPECT_EQ(steps, history({}, Position::snapshot()));
}

TEST_F(Bookmarks, resume_exactly_after_each_message_and_gap_while_the_end_stays_put) {
  Stream& stream = host_recording();
  publish_story(stream, 40);
  for (const Position& from : {Position::earliest(), Position::time(20), Position::snapshot()}) {
    for (const Lines& keys : {Lines{}, Lines{"k1", "k2"}}) {
      const Lines expected = history({.keys = keys}, from);
      ASSERT_GT(expected.size(), 3U);
      int steps = 0;
      const Lines read = read_in_steps({.keys = keys, .from = from, .until = Position::now()}, [&] {
        if (++steps == 2) publish_story(stream, 10);
      });
      EXPECT_EQ(read, expected);
    }
  }
}

TEST_F(Bookmarks, a_start_at_now_is_after_the_gaps_that_were_there) {
  Stream& stream = host_recording();
  publish_story(stream, 5);
  const Bookmark start = subscribe({.bookmarks = true}).bookmark();
  EXPECT_EQ(start.at.next, 6U);
  EXPECT_NE(start.at.gaps, 0U);
  check(stream.batch(5).gap(900, 2));
  check(stream.batch(6).publish("a", "b"));
  EXPECT_EQ(history({.resume = start}), (Lines{"gap 6 feed 900+2", "6 a b"}));
}

TEST_F(Bookmarks, that_of_a_quiet_key_moves_with_the_stream) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live({.keys = {"quiet"}, .bookmarks = true});
  publish_numbered(stream, 500);
  eventually([&] {
    subscriber.poll([](const Message&) {});
    return subscriber.bookmark().at == Point{501};
  });
}

TEST_F(Bookmarks, a_start_that_is_still_to_come_has_no_point_and_is_sought_again) {
  Stream& stream = host_recording();
  for (const Position& from : {Position::sequence(9), Position::time(9)}) {
    const Bookmark waiting = subscribe({.from = from, .bookmarks = true}).bookmark();
    EXPECT_EQ(waiting.at, Point{});
    EXPECT_EQ(waiting.stream_id, stream.id());
  }
  const Bookmark waiting = subscribe({.from = Position::time(9), .bookmarks = true}).bookmark();
  publish_story(stream, 20);
  EXPECT_EQ(history({.resume = waiting}, Position::time(9)), history({}, Position::time(9)));
}

TEST_F(Bookmarks, a_backlog_after_one_still_counts_as_lag) {
  Stream& stream = host();
  const Bookmark live = subscribe_live({.on_lag = OnLag::disconnect, .bookmarks = true}).bookmark();
  publish_numbered(stream, 30'000, 100);
  Subscriber resumed = subscribe({.on_lag = OnLag::disconnect, .resume = live});
  EXPECT_TRUE(contains(take(resumed, 5).back(), "fell behind"));
}

TEST_F(Bookmarks, each_refusal_has_its_cause) {
  host();
  close();
  std::filesystem::copy_file(file("checkpoint"), dir() / "early");
  publish_numbered(host(), 10);
  const Bookmark end = subscribe({.bookmarks = true}).bookmark();
  const auto changed = [&](auto member, auto value) {
    Bookmark bookmark = end;
    bookmark.*member = value;
    return bookmark;
  };
  EXPECT_EQ(refusal_of(end), std::nullopt);
  EXPECT_EQ(refusal_of(changed(&Bookmark::stream_id, end.stream_id + 1)), Cause::other_stream);
  EXPECT_EQ(refusal_of(changed(&Bookmark::epoch, end.epoch + 1)), Cause::behind);
  EXPECT_EQ(refusal_of(changed(&Bookmark::at, Point{12})), Cause::behind);
  EXPECT_EQ(refusal_of(changed(&Bookmark::at, Point{11, 1})), Cause::behind);

  close();
  std::filesystem::rename(dir() / "early", file("checkpoint"));
  // After the records of two keys and a source, and four messages.
  std::fstream(file("0000000002.segment")).seekp(128 + 7 * 64 + 30).put('?');
  publish_numbered(host(), 10);
  EXPECT_EQ(refusal_of(changed(&Bookmark::at, Point{6})), Cause::forked);
  EXPECT_EQ(refusal_of(changed(&Bookmark::at, Point{5})), std::nullopt);
}

}  // namespace
}  // namespace fanwire::testing
