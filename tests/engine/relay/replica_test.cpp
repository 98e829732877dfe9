#include "fanwire/replica.hpp"

#include <fstream>

#include "engine/fixture.hpp"
#include "fanwire/sources.hpp"

namespace fanwire::testing {
namespace {

namespace fs = std::filesystem;
using Kind = Kinship::Kind;

constexpr std::uint64_t id = 0xabc;
constexpr Epoch first_epoch{id, 1};

class ReplicaTest : public EngineTest {
 protected:
  void SetUp() override { host_nothing(); }
  void TearDown() override { replica.reset(); }

  void host_nothing() {
    Stream& origin = host();
    engine().close(origin);
    delete_stream(name, dir());
  }
  Stream& follow(const Original& original = {id, {first_epoch}}) {
    replica.reset();
    return replica.emplace(engine(), name, options, original).stream();
  }
  Stream& reopen() {
    replica.reset();
    return replica.emplace(engine(), name, options).stream();
  }
  /// Closes it as a power cut would, if only its first `bytes` had reached the disk, and no
  /// checkpoint but the first.
  void lose_tail(const std::function<void()>& fill, std::size_t bytes) {
    fs::copy(file("checkpoint"), dir() / "early");
    fill();
    replica.reset();
    fs::rename(dir() / "early", file("checkpoint"));
    std::fstream segment(file("0000000001.segment"), std::ios::in | std::ios::out);
    segment.seekp(static_cast<std::streamoff>(bytes));
    segment << std::string(4096, '\0');
  }
  Range range() { return read_range(name, dir()); }
  std::size_t cut_files() {
    return static_cast<std::size_t>(
        std::ranges::count_if(fs::directory_iterator(dir() / name),
                              [](const fs::path& path) { return path.extension() == ".cut"; }));
  }
  /// Its events up to the first of that kind.
  static std::string next_event(Subscriber& subscriber, std::string_view kind) {
    for (;;) {
      const std::string line = take(subscriber, 1).at(0);
      if (line.starts_with(kind)) return line;
    }
  }

  StreamOptions options = small;
  std::optional<Replica> replica;
};

TEST_F(ReplicaTest, begins_at_any_sequence_under_the_origins_id_epochs_times_and_notes) {
  const std::vector<Epoch> epochs{first_epoch, {7, 300}};
  Stream& stream = follow({id, epochs, 500, Gap::Cause::removed, {{"incremental", "yes"}}});
  EXPECT_EQ(stream.id(), id);
  EXPECT_EQ(range().first_seq, 500U);
  EXPECT_EQ(range().last_seq, 499U);
  {
    Batch batch = stream.batch(1234);
    check(replica->begin_source(batch, "feed", 40));
    check(batch.publish("k", "one"));
  }
  check(reopen().batch(1235).publish("k", "two"));

  EXPECT_EQ(history(), (Lines{"500 k one", "501 k two"}));
  EXPECT_EQ(history({}, Position::sequence(1)).front(), "gap 500 removed 1+499");
  EXPECT_EQ(history({}, Position::source("feed", 41)), Lines{"501 k two"});
  EXPECT_EQ(SourceNumbers(name, dir()).of(501).number, 41U);
  EXPECT_EQ(range().epochs, epochs);
  EXPECT_EQ(range().first_time, 1234);
  EXPECT_TRUE(contains(error_of([&] { static_cast<void>(history({}, Position::snapshot())); }),
                       "increments"));
}

TEST_F(ReplicaTest, refuses_publishers_and_being_hosted_as_an_origin) {
  options.accept_publishers = true;
  follow();
  EXPECT_TRUE(contains(error_of([&] { Publisher(name, {.dir = dir()}); }), "relay's copy"));
  replica.reset();
  EXPECT_TRUE(contains(error_of([&] { engine().open(name, small); }), "--upstream"));
}

TEST_F(ReplicaTest, an_origins_stream_or_a_missing_one_is_not_opened_as_one) {
  EXPECT_TRUE(contains(error_of([&] { reopen(); }), "no stream"));
  Stream& origin = engine().open(name, small);
  const Original itself{origin.id(), {origin.epochs().front()}};
  engine().close(origin);
  EXPECT_TRUE(contains(error_of([&] { reopen(); }), "is an origin's"));
  EXPECT_TRUE(contains(error_of([&] { follow(itself); }), "is an origin's"));
}

TEST_F(ReplicaTest, tells_kin_from_strangers_and_follows_neither_a_stranger_nor_a_stale_copy) {
  const Epoch second{2, 100};
  publish_numbered(follow({id, {first_epoch, second}}), 10);
  const auto compare = [&](std::vector<Epoch> epochs, std::uint64_t stream_id = id) {
    const Kinship kinship = replica->compare({stream_id, std::move(epochs)});
    return std::pair(kinship.kind, kinship.fork);
  };
  EXPECT_EQ(compare({first_epoch, second}).first, Kind::same);
  EXPECT_EQ(compare({second}).first, Kind::same);
  EXPECT_EQ(compare({first_epoch}).first, Kind::stale);
  EXPECT_EQ(compare({first_epoch, second, {3, 200}, {4, 150}}), std::pair(Kind::forked, 150UL));
  EXPECT_EQ(compare({first_epoch, {3, 200}}), std::pair(Kind::forked, 100UL));
  EXPECT_EQ(compare({{9, 1}}).first, Kind::unrelated);
  EXPECT_EQ(compare({first_epoch, second}, 9).first, Kind::unrelated);

  EXPECT_TRUE(contains(error_of([&] { follow({9, {{9, 1}}}); }), "created again"));
  EXPECT_TRUE(contains(error_of([&] { follow(); }), "lacks its last epoch"));
  EXPECT_EQ(reopen().last_sequence(), 10U);
}

TEST_F(ReplicaTest, a_leap_reaches_live_and_later_subscribers_as_an_exact_gap) {
  Stream& stream = follow();
  Subscriber all = subscribe_live();
  Subscriber keyed = subscribe_live({.keys = {"odd"}});
  publish_numbered(stream, 10);
  publish_numbered(follow({id, {first_epoch}, 101}), 10);

  for (Subscriber* subscriber : {&all, &keyed}) {
    EXPECT_EQ(next_event(*subscriber, "gap"), "gap 101 removed 11+90");
    Tally(101, subscriber == &all ? 1 : 2).read_through(*subscriber, 109);
  }
  replica.reset();
  const Lines stored = history();
  ASSERT_EQ(stored.size(), 21U);
  EXPECT_EQ(stored[10], "gap 101 removed 11+90");
}

TEST_F(ReplicaTest, a_start_among_missing_messages_has_no_bookmark_until_their_gap_is_told) {
  check(follow({id, {first_epoch}, 11}).batch(1000).publish("k", "between the gaps"));
  check(follow({id, {first_epoch}, 101}).batch(3000).publish("k", "after the leap"));
  const auto places = [&](TimeNs time, std::string_view gap) {
    Subscriber subscriber = subscribe({.from = Position::time(time), .bookmarks = true});
    const Sequence before = subscriber.bookmark().at.next;
    EXPECT_EQ(next_event(subscriber, "gap"), gap);
    return std::pair(before, subscriber.bookmark().at.next != 0);
  };
  EXPECT_EQ(places(500, "gap 11 removed 1+10"), std::pair(0UL, true));
  EXPECT_EQ(places(2000, "gap 101 removed 12+89"), std::pair(0UL, true));
}

TEST_F(ReplicaTest, a_fork_behind_it_sets_records_aside_and_fails_only_those_past_it) {
  Stream& stream = follow();
  Subscriber past = subscribe_live();
  Subscriber before = subscribe({.from = Position::earliest(), .cursor = "before"});
  {
    Batch batch = stream.batch(100);
    check(replica->begin_source(batch, "kept", 1));
    check(batch.publish("k", "one"));
    check(batch.publish("k", "two"));
    check(replica->gap(batch, 3, 5));
    check(replica->begin_source(batch, "lost", 1));
  }
  publish_numbered(stream, 100'000, 100);
  EXPECT_EQ(next_event(past, "1 k"), "1 k one");
  EXPECT_EQ(next_event(past, "3 odd").substr(0, 5), "3 odd");
  EXPECT_EQ(next_event(before, "1 k"), "1 k one");
  before.commit(1);
  before.close();

  const std::vector<Epoch> epochs{first_epoch, {2, 3}};
  Stream& forked = follow({id, epochs});
  EXPECT_EQ(replica->source(), "kept");
  check(forked.batch(101).publish("k", "anew"));
  EXPECT_TRUE(contains(next_event(past, "failed"), "cut after sequence 2"));
  EXPECT_EQ(history(), (Lines{"1 k one", "2 k two", "3 k anew"}));
  EXPECT_EQ(history({.cursor = "before"}), (Lines{"2 k two", "3 k anew"}));
  EXPECT_EQ(SourceNumbers(name, dir()).of(3).number, 3U);
  EXPECT_EQ(range().last_time, 101);
  EXPECT_EQ(range().epochs, epochs);
  EXPECT_EQ(cut_files(), 2U);
  EXPECT_TRUE(contains(logged(), "3 to 100002 are set aside"));
}

TEST_F(ReplicaTest, a_fork_before_its_start_empties_it_and_one_ahead_cuts_nothing) {
  publish_numbered(follow({id, {first_epoch}, 500}), 10);
  EXPECT_EQ(follow({id, {first_epoch, {2, 600}}}).last_sequence(), 509U);
  EXPECT_EQ(cut_files(), 0U);
  check(follow({id, {first_epoch, {2, 600}, {3, 400}}}).publish("k", "anew"));
  EXPECT_EQ(history(), Lines{"400 k anew"});
  EXPECT_EQ(reopen().last_sequence(), 400U);
}

TEST_F(ReplicaTest, a_torn_tail_begins_no_epoch_and_readers_past_it_go_on_once_it_is_fetched) {
  Stream& stream = follow();
  Subscriber running = subscribe_live({.keys = {"odd"}});
  Tally tally(1, 2);
  const auto fill = [&] {
    publish_numbered(stream, 100'000, 100);
    tally.read_through(running, 99'999);
    Subscriber with_cursor = subscribe({.from = Position::earliest(), .cursor = "far"});
    Tally().read_through(with_cursor, 100'000);
    with_cursor.commit();
  };
  lose_tail(fill, 64 << 10);

  Stream& torn = reopen();
  ASSERT_LT(torn.last_sequence(), 1024U);
  EXPECT_EQ(range().epochs, std::vector{first_epoch});
  EXPECT_TRUE(contains(logged(), "is fetched again"));
  EXPECT_EQ(list_cursors(name, dir()).at(0).refusal, "");
  Subscriber waiting = subscribe({.cursor = "far"});
  publish_numbered(torn, 100'010 - torn.last_sequence(), 100);
  Tally resumed(100'001);
  resumed.read_through(waiting, 100'010);
  tally.read_through(running, 100'009);
  for (const Lines& events : {resumed.events, tally.events}) {
    for (const std::string& event : events) EXPECT_FALSE(event.starts_with("gap")) << event;
  }
}

TEST_F(ReplicaTest, a_cursors_place_is_not_trusted_once_other_records_stand_there) {
  Stream& stream = follow();
  const auto fill = [&] {
    for (int i = 0; i < 3; ++i) check(stream.batch().note("filler", std::string(1 << 20, 'x')));
    publish_numbered(stream, 30'000, 100);
    Subscriber with_cursor = subscribe({.from = Position::earliest(), .cursor = "far"});
    Tally().read_through(with_cursor, 30'000);
    with_cursor.commit();
  };
  lose_tail(fill, 4096);
  // Its place was early in the second segment, where far later messages now stand.
  Stream& torn = reopen();
  ASSERT_EQ(torn.last_sequence(), 0U);
  for (int i = 0; i < 30'010; ++i) check(torn.publish("k", ""));
  EXPECT_EQ(history({.cursor = "far"}).size(), 10U);
}

TEST_F(ReplicaTest, a_lost_checkpoint_costs_it_no_epoch_and_adds_none) {
  const std::vector<Epoch> epochs{first_epoch, {2, 5}};
  publish_numbered(follow({id, epochs, 20}), 10);
  replica.reset();
  fs::remove(file("checkpoint"));
  EXPECT_EQ(reopen().last_sequence(), 29U);
  EXPECT_EQ(range().epochs, epochs);
}

TEST_F(ReplicaTest, control_records_that_come_again_are_taken_once) {
  const auto send = [&](std::size_t count) {
    replica->expect_repeats();
    Batch batch = replica->stream().batch(1);
    const std::vector<std::function<Status()>> records{
        [&] { return replica->begin_source(batch, "a", 1); },
        [&] { return replica->gap(batch, 1, 4); },
        [&] { return replica->begin_source(batch, "b", 1); },
        [&] { return replica->gap(batch, 1, 4); },
        [&] { return replica->gap(batch, 5, 2); },
        [&] { return batch.publish("k", "first"); }};
    for (std::size_t i = 0; i < count; ++i) check(records[i]());
  };
  follow();
  send(2);
  send(4);
  reopen();
  send(5);
  send(6);
  EXPECT_EQ(history(), (Lines{"gap 1 feed 1+4", "gap 1 feed 1+4", "gap 1 feed 5+2", "1 k first"}));
  SourceNumbers numbers(name, dir());
  EXPECT_EQ(numbers.of(1).source, "b");
  EXPECT_EQ(numbers.of(1).number, 7U);
}

TEST_F(ReplicaTest, retention_trims_it_as_any_stream) {
  options.retain.count = 1000;
  Stream& stream = follow({id, {first_epoch}, 1'000'001});
  publish_numbered(stream, 150'000, 100);
  check(stream.flush());
  eventually([&] { return range().first_seq > 1'100'000; });
  Subscriber subscriber = subscribe({.from = Position::earliest()});
  Tally(range().first_seq).read_through(subscriber, 1'150'000);
}

}  // namespace
}  // namespace fanwire::testing
