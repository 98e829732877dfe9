#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "engine/fixture.hpp"

namespace {

enum class Disk { working, busy, failing };
std::atomic<Disk> disk{Disk::working};
std::atomic<int> flushes{0};

}  // namespace

// The real call, but for a disk that the test can hold up or break.
extern "C" int msync(void* address, std::size_t size, int flags) {
  while (disk == Disk::busy) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  ++flushes;
  if (disk != Disk::failing) return static_cast<int>(syscall(SYS_msync, address, size, flags));
  errno = EIO;
  return -1;
}

namespace fanwire::testing {
namespace {

using namespace std::chrono_literals;

class Synced : public EngineTest {
 protected:
  static constexpr StreamOptions always{
      .segment_bytes = segment_bytes_min, .sync = Sync::always, .accept_publishers = true};
  void TearDown() override { disk = Disk::working; }
};

TEST_F(Synced, nobody_sees_a_message_or_its_receipt_before_the_disk_has_it) {
  Stream& stream = host(always);
  Subscriber follower = subscribe_live({}, Wait::spin);
  Subscriber keyed = subscribe_live({.keys = {"A"}});
  Publisher publisher(name, {.dir = dir()});
  disk = Disk::busy;
  check(publisher.publish("A", "a"));
  eventually([&] { return stream.poll() == 1; });
  Subscriber late = subscribe_live({.from = Position::earliest()});
  for (Subscriber* subscriber : {&follower, &keyed, &late}) EXPECT_FALSE(subscriber->wait(20ms));
  stream.poll();
  EXPECT_EQ(publisher.journalled(), 0U);
  EXPECT_EQ(std::pair(stream.last_sequence(), stream.durable_sequence()),
            std::pair(Sequence{1}, Sequence{0}));

  disk = Disk::working;
  for (Subscriber* subscriber : {&follower, &keyed, &late})
    EXPECT_EQ(take(*subscriber, 1), Lines{"1 A a"});
  EXPECT_EQ(stat().durable_seq, 1U);
  stream.poll();
  EXPECT_EQ(publisher.journalled(), 1U);
}

TEST_F(Synced, one_flush_commits_all_that_came_meanwhile) {
  constexpr Sequence count = 150'000;  // Three segments.
  Stream& stream = host(always);
  Subscriber follower = subscribe_live();
  Subscriber keyed = subscribe_live({.keys = {"even"}});
  disk = Disk::busy;
  flushes = 0;
  publish_numbered(stream, count);
  disk = Disk::working;
  check(stream.flush());
  EXPECT_EQ(stream.durable_sequence(), count);
  EXPECT_LE(flushes, 4);
  Tally().read_through(follower, count);
  Tally(2, 2).read_through(keyed, count);
}

TEST_F(Synced, a_sleeping_engine_wakes_to_send_receipts) {
  host(always);
  std::thread sequencer([&] { engine().run(); });
  Publisher publisher(name, {.dir = dir(), .patience = 60s});
  for (Sequence sent = 1; sent <= 20; ++sent) {
    check(publisher.publish("A", "a"));
    EXPECT_EQ(publisher.flush(), Status::ok);
    EXPECT_EQ(stat().durable_seq, sent);
  }
  engine().stop();
  sequencer.join();
}

TEST_F(Synced, a_failed_flush_stops_the_stream_and_tells_everyone) {
  Stream& stream = host(always);
  Subscriber subscriber = subscribe_live();
  disk = Disk::failing;
  check(stream.publish("A", "lost"));
  EXPECT_EQ(stream.flush(), Status::journal_failed);
  EXPECT_TRUE(contains(take(subscriber, 1).at(0), "stalled 1 the journal cannot be written"));
  disk = Disk::working;
  eventually([&] { return stream.publish("A", "refused") == Status::journal_failed; });
  EXPECT_EQ(stat().durable_seq, 0U);
  EXPECT_TRUE(contains(error_of([&] { engine().close(); }), "Input/output error"));
}

TEST_F(Synced, in_the_background_a_flush_can_be_asked_for_and_a_failed_one_is_never_announced) {
  Stream& stream = host();
  publish_numbered(stream, 10);
  check(stream.flush());
  EXPECT_EQ(stream.durable_sequence(), 10U);
  disk = Disk::failing;
  publish_numbered(stream, 10);
  EXPECT_EQ(stream.flush(), Status::journal_failed);
  disk = Disk::working;
  EXPECT_EQ(stream.flush(), Status::journal_failed);
  EXPECT_EQ(stream.durable_sequence(), 10U);
}

TEST_F(Synced, retention_goes_on_while_background_flushes_fail) {
  Stream& stream = host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  disk = Disk::failing;
  const std::string payload(payload_bytes_max, 'x');
  for (int i = 0; i < 10; ++i) check(stream.publish("A", payload));  // Three fill a segment.
  EXPECT_EQ(stream.flush(), Status::journal_failed);
  eventually([&] {
    static_cast<void>(stream.flush());
    return read_range(name, dir()).first_seq == 10;
  });
  EXPECT_EQ(stream.durable_sequence(), 0U);
  disk = Disk::working;
  EXPECT_EQ(host().last_sequence(), 10U);
}

TEST_F(Synced, a_range_that_ends_at_a_time_waits_for_the_disk) {
  Stream& stream = host(always);
  disk = Disk::busy;
  check(stream.publish("A", "slow"));
  const TimeNs until = stream.last_time() + 1;
  Subscriber subscriber =
      subscribe_live({.from = Position::earliest(), .until = Position::time(until)});
  eventually([&] { return stream.time_floor() > until; });
  EXPECT_LT(stream.settled_time(), until);
  disk = Disk::working;
  EXPECT_EQ(take(subscriber, 2), (Lines{"1 A slow", "end 2"}));
}

}  // namespace
}  // namespace fanwire::testing
