#include <fstream>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

class Cursors : public EngineTest {
 protected:
  [[nodiscard]] CursorInfo listed() const { return list_cursors(name, dir()).at(0); }
  [[nodiscard]] std::string refusal() const {
    return error_of([&] { static_cast<void>(subscribe({.cursor = "c"})); });
  }
  void commit_at(Sequence last) const {
    std::filesystem::remove(file("cursors/c"));
    static_cast<void>(subscribe({.from = Position::sequence(last + 1), .cursor = "c"}));
  }
};

TEST_F(Cursors, one_resumes_exactly_whatever_from_says) {
  publish_numbered(host(), 1000, 10);
  for (const char* prefix : {"", "odd"}) {
    for (int engines = 1; engines >= 0; --engines) {
      const std::string cursor = std::string("c") + prefix + std::to_string(engines);
      Tally tally(1, *prefix == 0 ? 1 : 2);
      for (const Sequence last : {1, 301, 303, 999}) {
        Subscriber subscriber = subscribe({.prefixes = {prefix},
                                           .from = Position::earliest(),
                                           .until = Position::sequence(last),
                                           .cursor = cursor});
        tally.read_through(subscriber, last);
        subscriber.commit();
      }
      engines == 1 ? close() : void(host());
    }
  }
}

TEST_F(Cursors, a_new_one_keeps_its_start_without_a_commit) {
  Stream& stream = host();
  check(stream.publish("A", "before"));
  static_cast<void>(subscribe({.cursor = "c"}));
  check(stream.publish("A", "while away"));
  Subscriber subscriber = subscribe({.cursor = "c"});
  EXPECT_EQ(take(subscriber, 2), (Lines{"subscribed 2", "2 A while away"}));
}

TEST_F(Cursors, a_commit_never_passes_what_the_handlers_have_not_had) {
  publish_numbered(host(), 100, 100);
  Subscriber subscriber = subscribe({.from = Position::earliest(), .cursor = "c"});
  take(subscriber, 11);  // Stops in the middle of a poll.
  subscriber.commit();
  EXPECT_LE(listed().next_seq, 11U);
  subscriber.commit(10);
  EXPECT_EQ(std::pair(listed().next_seq, listed().lag), std::pair(Sequence{11}, Sequence{90}));
}

TEST_F(Cursors, a_gap_is_told_until_it_is_committed) {
  {
    Batch batch = host().batch();
    check(batch.publish("A", "a"));
    check(batch.gap(5, 2));
  }
  const auto read = [&](const std::function<void(Subscriber&)>& commit) {
    Subscriber subscriber =
        subscribe({.from = Position::earliest(), .until = Position::now(), .cursor = "c"});
    const Lines lines = take(subscriber, SIZE_MAX);
    commit(subscriber);
    return Lines(lines.begin() + 1, lines.end() - 1);
  };
  EXPECT_EQ(read([](Subscriber& s) { s.commit(1); }), (Lines{"1 A a", "gap 2 feed 5+2"}));
  EXPECT_EQ(read([](Subscriber& s) { s.commit(); }), (Lines{"gap 2 feed 5+2"}));
  EXPECT_EQ(read([](Subscriber&) {}), Lines{});
}

TEST_F(Cursors, the_gap_at_a_sources_start_cannot_be_committed_unseen) {
  check(host().batch().begin_source("day", 100));
  Subscriber subscriber = subscribe({.from = Position::source("day", 90), .cursor = "c"});
  subscriber.commit();
  EXPECT_EQ(listed().next_seq, 0U);
  EXPECT_EQ(take(subscriber, 3).at(1), "gap 1 feed 90+10");
  subscriber.commit();
  EXPECT_EQ(listed().next_seq, 1U);
}

TEST_F(Cursors, one_is_refused_if_the_epochs_before_it_may_be_forgotten) {
  for (int i = 0; i < 2; ++i) check(host().publish("", "a"));
  commit_at(2);
  host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  close();
  EXPECT_EQ(refusal(), "no error");
  std::filesystem::remove(file("checkpoint"));
  EXPECT_TRUE(contains(refusal(), "which this journal has not had"));
}

TEST_F(Cursors, that_of_a_quiet_key_moves_with_the_stream) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live({.keys = {"quiet"}, .cursor = "c"});
  publish_numbered(stream, 500);
  eventually([&] {
    subscriber.poll([](const Message&) {});
    subscriber.commit();
    return listed().next_seq == 501;
  });
}

TEST_F(Cursors, one_that_awaits_its_start_has_no_place_yet) {
  Stream& stream = host();
  for (const Position& from : {Position::sequence(9), Position::time(1000)}) {
    Subscriber subscriber = subscribe({.from = from, .cursor = "c"});
    take(subscriber, 1);
    check(stream.batch(1).publish("A", "too early"));
    subscriber.commit();
    EXPECT_EQ(listed().next_seq, 0U);
  }
  EXPECT_TRUE(list_cursors(name, dir()).empty());
}

TEST_F(Cursors, an_unfinished_snapshot_goes_on_as_one) {
  Stream& stream = host();
  for (const char* key : {"A", "B", "B", "C"}) check(stream.publish(key, "x"));
  subscribe({.from = Position::snapshot(), .cursor = "c"}).commit(1);
  EXPECT_EQ(history({.cursor = "c"}), (Lines{"3 B x", "4 C x"}));
}

TEST_F(Cursors, one_subscription_at_a_time_may_use_or_delete_it) {
  host();
  Subscriber subscriber = subscribe({.cursor = "c"});
  EXPECT_TRUE(listed().in_use);
  EXPECT_TRUE(contains(refusal(), "in use"));
  EXPECT_TRUE(contains(error_of([&] { delete_cursor(name, "c", dir()); }), "in use"));
  subscriber.close();
  EXPECT_FALSE(listed().in_use);
  delete_cursor(name, "c", dir());
  EXPECT_TRUE(contains(error_of([&] { delete_cursor(name, "c", dir()); }), "no cursor 'c'"));
  EXPECT_TRUE(
      contains(error_of([&] { delete_cursor(name, "../keys", dir()); }), "bad cursor name"));
}

TEST_F(Cursors, a_torn_write_goes_back_and_a_ruined_file_is_refused) {
  publish_numbered(host(), 10);
  {
    Subscriber subscriber = subscribe({.from = Position::earliest(), .cursor = "c"});
    subscriber.commit(3);
    subscriber.commit(7);
  }
  std::fstream(file("cursors/c")).seekp(40).put('?');
  EXPECT_EQ(listed().next_seq, 4U);
  std::fstream(file("cursors/c")).seekp(512 + 40).put('?');
  EXPECT_TRUE(contains(refusal(), "is damaged"));
  EXPECT_TRUE(contains(listed().refusal, "is damaged"));
}

TEST_F(Cursors, a_cut_refuses_those_past_the_fork_and_keeps_the_rest) {
  host();
  close();
  std::filesystem::copy_file(file("checkpoint"), dir() / "early");
  publish_numbered(host(), 10);
  for (const Sequence last : {4, 5}) {
    commit_at(last);
    std::filesystem::rename(file("cursors/c"), dir() / std::to_string(last));
  }
  Subscriber running = subscribe_live();
  close();
  std::filesystem::rename(dir() / "early", file("checkpoint"));
  // After the records of two keys and a source, and four messages.
  std::fstream(file("0000000002.segment")).seekp(128 + 7 * 64 + 30).put('?');
  EXPECT_EQ(history().back(), "gap 5 torn 5+6");

  publish_numbered(host(), 10);
  const std::vector<Epoch> epochs = read_range(name, dir()).epochs;
  ASSERT_EQ(epochs.size(), 2U);
  EXPECT_EQ(epochs[1].first_seq, 5U);
  std::filesystem::rename(dir() / "5", file("cursors/c"));
  EXPECT_TRUE(contains(refusal(), "history was cut after sequence 4"));
  EXPECT_TRUE(contains(take(running, SIZE_MAX).back(), "history was cut after sequence 4"));
  std::filesystem::rename(dir() / "4", file("cursors/c"));
  Subscriber resumed = subscribe({.cursor = "c"});
  Tally(5).read_through(resumed, 14);

  close();
  std::filesystem::remove(file("checkpoint"));
  EXPECT_EQ(read_range(name, dir()).epochs, epochs);
}

TEST_F(Cursors, that_of_another_stream_is_refused) {
  host();
  commit_at(0);
  close();
  std::filesystem::rename(file("cursors/c"), dir() / "c");
  std::filesystem::remove_all(file(""));
  host();
  std::filesystem::rename(dir() / "c", file("cursors/c"));
  EXPECT_TRUE(contains(refusal(), "another stream"));
}

}  // namespace
}  // namespace fanwire::testing
