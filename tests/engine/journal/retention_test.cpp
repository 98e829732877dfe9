#include <fcntl.h>

#include <csignal>
#include <future>
#include <thread>

#include "base/fd.hpp"
#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using namespace std::chrono_literals;

class Retain : public EngineTest {
 protected:
  static constexpr std::uint64_t per_segment = 1000;
  static constexpr std::uint64_t segment_size = (per_segment + 1) * 64;

  /// Six segments of a thousand messages, since each start begins one.
  void SetUp() override {
    for (int i = 0; i < 6; ++i) publish_numbered(host(), per_segment, 100);
    close();
  }
  Sequence first_after(const Retention& retention) {
    host({.segment_bytes = segment_bytes_min, .retain = retention});
    close();
    return read_range(name, dir()).first_seq;
  }
};

TEST_F(Retain, nothing_goes_below_a_limit) {
  EXPECT_EQ(first_after({}), 1U);
  EXPECT_EQ(first_after({.bytes = 7 * segment_size,
                         .count = 6000,
                         .age = 1h,
                         .free_bytes = 1,
                         .trim_to = {.count = 1}}),
            1U);
}

TEST_F(Retain, bytes_are_a_ceiling_and_a_count_is_kept) {
  EXPECT_EQ(first_after({.bytes = 5 * segment_size}), 1001U);
  EXPECT_EQ(first_after({.bytes = 5 * segment_size - 1}), 2001U);
  EXPECT_EQ(first_after({.count = 3001}), 2001U);
  EXPECT_EQ(first_after({.count = 3000}), 3001U);
  EXPECT_EQ(history({}, Position::sequence(2)).front(), "gap 3001 removed 2+2999");
}

TEST_F(Retain, a_reader_of_the_files_whose_checkpoint_it_overtakes_goes_on_from_the_next) {
  namespace fs = std::filesystem;
  std::signal(SIGIO, SIG_IGN);
  // Whether the segment after the checkpoint's is kept, or not even that.
  for (const std::uint64_t kept : {2 * per_segment, per_segment}) {
    Stream& stream = host();
    publish_numbered(stream, 1);
    check(stream.flush());
    fs::copy_file(file("checkpoint"), dir() / "old");
    check(stream.batch().note("kept", std::to_string(kept)));
    const Sequence last = stream.last_sequence() + 2 * per_segment;
    for (int i = 0; i < 2; ++i) publish_numbered(host(), per_segment, 100);
    close();
    ASSERT_EQ(first_after({.count = kept}), last + 1 - kept);
    fs::rename(file("checkpoint"), dir() / "new");
    fs::rename(dir() / "old", file("checkpoint"));

    // A lease holds the reader up at the keys, as many keys would, just after the checkpoint.
    base::Fd keys(open(file("keys").c_str(), O_RDONLY | O_CLOEXEC));
    ASSERT_EQ(fcntl(keys.get(), F_SETLEASE, F_WRLCK), 0);
    auto notes = std::async(std::launch::async, [&] { return read_notes(name, dir()); });
    eventually([&] { return fcntl(keys.get(), F_GETLEASE) != F_WRLCK; });
    fs::rename(dir() / "new", file("checkpoint"));
    keys = {};
    EXPECT_EQ(notes.get()["kept"], std::to_string(kept));
  }
}

TEST_F(Retain, a_limit_that_is_hit_trims_to_a_size_a_count_or_a_span) {
  EXPECT_EQ(first_after({.count = 5999, .trim_to = {.bytes = 4 * segment_size}}), 2001U);
  EXPECT_EQ(first_after({.bytes = 4 * segment_size - 1, .trim_to = {.age = 1h}}), 3001U);
  EXPECT_EQ(first_after({.bytes = 3 * segment_size - 1, .trim_to = {.count = 1000}}), 5001U);
  EXPECT_EQ(first_after({.count = 999, .trim_to = {.age = 1ns}}), 6001U);
}

TEST_F(Retain, too_little_free_space_takes_all_that_can_go) {
  const std::uint64_t disk = std::filesystem::space(dir()).capacity;
  EXPECT_TRUE(contains(error_of([&] { first_after({.free_bytes = disk}); }), "all history"));
  EXPECT_EQ(read_range(name, dir()).first_seq, 1U);
  EXPECT_EQ(first_after({.free_bytes = disk - 1}), 6001U);
  EXPECT_EQ(read_range(name, dir()).last_seq, 6000U);
  EXPECT_EQ(history({}, Position::sequence(1)), Lines{"gap 6001 removed 1+6000"});
}

TEST_F(Retain, age_counts_from_the_journalling_and_empties_a_quiet_stream) {
  Stream& stream = host({.segment_bytes = segment_bytes_min, .retain = {.age = 1s}});
  Subscriber subscriber = subscribe_live({.keys = {"odd"}});
  Subscriber follower = subscribe_live();
  const auto start = std::chrono::steady_clock::now();
  publish_numbered(stream, 2);
  Tally(6001, 2).read_through(subscriber, 6001);
  Tally(6001).read_through(follower, 6002);
  eventually([&] {
    stream.poll();
    return read_range(name, dir()).first_seq == 6003;
  });
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1s);
  publish_numbered(stream, 1);
  Tally(6003).read_through(subscriber, 6003);
  Tally(6003).read_through(follower, 6003);
}

TEST_F(Retain, contradictions_are_refused) {
  const auto refusal = [&](const Retention& retention) {
    return error_of([&] { first_after(retention); });
  };
  EXPECT_TRUE(contains(refusal({.trim_to = {.count = 1}}), "needs a retention limit"));
  EXPECT_TRUE(contains(refusal({.bytes = 1, .trim_to = {.bytes = 2}}), "above"));
  EXPECT_TRUE(contains(refusal({.bytes = 9, .trim_to = {.bytes = 1, .count = 1}}), "several"));
  EXPECT_EQ(read_range(name, dir()).first_seq, 1U);
}

using RetainLive = EngineTest;

TEST_F(RetainLive, stat_shows_what_a_stalled_reader_pins) {
  Stream& stream = host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  const Subscriber stalled = subscribe_live();
  EXPECT_EQ(stat().subscribers.at(0).pinned_bytes, 0U);
  publish_numbered(stream, 5 * segment_bytes_min / 64, 100);
  eventually([&] { return read_range(name, dir()).first_seq > 1; });
  eventually([&] { return stat().subscribers.at(0).pinned_bytes >= segment_bytes_min; });
}

TEST_F(RetainLive, a_long_batch_keeps_within_a_segment_that_is_to_end_early) {
  Stream& stream = host({.segment_bytes = segment_bytes_min, .retain = {.age = 4ns}});
  const std::string too_large(payload_bytes_max + 1, 'x');
  const std::string_view payload = std::string_view(too_large).substr(0, 1000);
  Batch batch = stream.batch();
  for (int i = 0; i < 20'000; ++i) {
    check(batch.publish("A", payload));
    if (i % 3 == 0) batch.commit();
    if (i < 9) check(stream.flush());  // Whereupon retention asks for the segment's end.
    ASSERT_EQ(batch.publish(KeyId::keyless, too_large), Status::payload_too_large);
  }
  batch.commit();
  EXPECT_EQ(stream.last_sequence(), 20'000U);
}

TEST_F(RetainLive, a_gap_after_a_segments_last_message_is_not_removed_unnoticed) {
  check(host().publish("A", "one"));
  check(host().batch().gap(2, 500));
  check(host().publish("A", "two"));
  host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  EXPECT_FALSE(std::filesystem::exists(file("0000000001.segment")));
  EXPECT_EQ(history({}, Position::sequence(2)), (Lines{"gap 2 feed 2+500", "2 A two"}));
}

TEST_F(RetainLive, a_snapshot_misses_a_removed_keyless_message_only_if_there_was_one) {
  for (const char* key : {"A", ""}) {
    check(host().publish(key, "removed"));
    check(host().publish("A", "kept"));
    host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
    const Lines expected = *key != 0 ? Lines{"2 A kept"} : Lines{"gap 4 removed 1+3", "4 A kept"};
    EXPECT_EQ(history({}, Position::snapshot()), expected);
  }
}

TEST_F(RetainLive, a_start_at_the_first_time_left_has_no_gap_and_an_earlier_one_has) {
  Stream& stream = host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  const std::string large(payload_bytes_max, 'x');
  for (TimeNs time = 1; time <= 5; ++time) check(stream.batch(10 * time).publish("A", large));
  close();
  ASSERT_EQ(read_range(name, dir()).first_time, 40);
  EXPECT_TRUE(history({}, Position::time(31)).front().starts_with("4 A"));
  EXPECT_EQ(history({}, Position::time(30)).front(), "gap 4 removed 1+3");
}

TEST_F(RetainLive, a_source_keeps_its_numbers_when_its_beginning_is_removed) {
  Stream& stream = host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  const std::string large(payload_bytes_max, 'x');
  check(stream.batch().begin_source("monday", 1));
  check(stream.publish("A", large));
  check(stream.batch().begin_source("tuesday", 101));
  for (int i = 0; i < 4; ++i) check(stream.publish("A", large));
  close();
  EXPECT_TRUE(history({}, Position::source("tuesday", 104)).front().starts_with("5 A"));
  EXPECT_EQ(history({}, Position::source("tuesday", 102)).front(), "gap 4 feed 102+1");
  EXPECT_EQ(history({}, Position::source("monday", 1)).front(), "gap 4 feed 1+1");
}

}  // namespace
}  // namespace fanwire::testing
