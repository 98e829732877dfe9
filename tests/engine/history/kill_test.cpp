// kill -9 of the engine, at any moment, loses nothing that was acknowledged and repeats nothing.
#include <fmt/core.h>

#include <thread>

#include "engine/fixture.hpp"
#include "engine/history/disk_calls.hpp"
#include "engine/history/doomed.hpp"
#include "engine/history/seed.hpp"
#include "engine/history/stamp.hpp"
#include "engine/history/stored.hpp"

namespace fanwire::testing {
namespace {

using namespace std::chrono_literals;
using Count = std::atomic<std::uint64_t>;

enum Author : std::uint32_t { embedded, remote };
enum class Phase : std::uint8_t { starting, running, rolling, closing };
enum class Aim : std::uint8_t {
  start_by_time,
  start_by_call,
  run_by_time,
  run_by_call,
  roll,
  close
};

struct Board {
  std::atomic<Phase> phase;
  std::array<Count, 2> acknowledged;  // By author.
  Count remote_quota;
  // How long things took last time, which is how kills are aimed at them.
  Count start_ns;
  Count start_edges;
  Count roll_instructions;

  /// One reads everything and counts sequences; the other, the remote author's keys and numbers.
  struct Follower {
    Count delivered;
    Count committed;
  };
  std::array<Follower, 2> followers;
};

struct Round {
  Aim aim = Aim::roll;
  double moment = 0;  // From 0 to 1, within what it aims at.
  StreamOptions options;
  std::uint64_t seed = 0;

  [[nodiscard]] std::uint64_t part_of(std::uint64_t whole) const {
    return static_cast<std::uint64_t>(moment * static_cast<double>(whole));
  }
};

/// The engine's embedded publisher. It numbers its messages as a feed, on from what was recovered.
class Feed {
 public:
  Feed(Stream& stream, const Round& round, Count& acknowledged)
      : stream_(stream),
        sync_(round.options.sync),
        random_(round.seed),
        acknowledged_(acknowledged) {
    const auto& sources = stream.recovered().sources;
    if (const auto found = sources.find("feed"); found != sources.end()) next_ = found->second;
  }

  /// At most half a MiB.
  void burst() {
    {
      Batch batch = stream_.batch();
      check(batch.begin_source("feed", next_));
      for (auto n = 1 + random_.below(7); n > 0; --n) {
        const Stamp stamp = Stamp::of_any_size(next_++, embedded, random_);
        check(batch.claim(stamp.key(), stamp.size, stamp));
        bytes += stamp.size;
      }
    }
    if (sync_ == Sync::always) {
      if (!random_.one_in(50)) return;
      check(stream_.flush());
    }
    acknowledged_ = next_ - 1;
  }

  std::uint64_t bytes = 0;

 private:
  Stream& stream_;
  Sync sync_;
  Random random_;
  Count& acknowledged_;
  std::uint64_t next_ = 1;
};

class Kills : public EngineTest {
 protected:
  static constexpr StreamOptions serving{.segment_bytes = segment_bytes_min,
                                         .accept_publishers = true};

  void run_engine(const Round& round) {
    const auto die_at_edge = [&](std::uint64_t count) { fatal_edge_ = edges_ + 1 + count; };
    around_disk_calls([&] {
      if (++edges_ == fatal_edge_) die();
    });
    board->phase = Phase::starting;
    if (round.aim == Aim::start_by_call) die_at_edge(round.part_of(board->start_edges));
    if (round.aim == Aim::start_by_time) die_after(1ns * round.part_of(board->start_ns));
    const auto began = std::chrono::steady_clock::now();
    Stream& stream = host(round.options);
    board->phase = Phase::running;
    board->start_ns = static_cast<std::uint64_t>((std::chrono::steady_clock::now() - began) / 1ns);
    board->start_edges = edges_.load();

    Feed feed(stream, round, board->acknowledged[embedded]);
    if (round.aim == Aim::roll) return roll(stream, feed, round);
    if (round.aim == Aim::run_by_call) die_at_edge(round.part_of(24));
    if (round.aim == Aim::run_by_time) die_after(1ns * round.part_of(30'000'000));
    Random random(round.seed);
    const std::uint64_t budget = round.aim == Aim::close ? random.any_scale(22) : 7 << 20;
    for (std::uint64_t remote_messages = 0; feed.bytes + remote_messages * 4096 < budget;) {
      board->remote_quota = board->acknowledged[remote] + 100;
      feed.burst();
      remote_messages += stream.poll();
      if (random.one_in(8)) std::this_thread::sleep_for(50us);
    }
    if (round.aim != Aim::close) return;
    board->phase = Phase::closing;
    die_at_edge(round.part_of(16));
    close();
  }

  /// Fills the segment until the largest message cannot fit, and claims room for one.
  void roll(Stream& stream, Feed& feed, const Round& round) {
    while (feed.bytes < segment_bytes_min - payload_bytes_max) feed.burst();
    const auto filled = segments_in(file("")).back().path;
    eventually([&] { return files_in(file(""), ".segment").back() != filled; });
    std::this_thread::sleep_for(1ms);
    const std::uint64_t known = board->roll_instructions;
    Batch batch = stream.batch();
    board->phase = Phase::rolling;
    die_after_instructions(known != 0 ? round.part_of(known) : UINT64_MAX);
    check(batch.claim(KeyId::keyless, payload_bytes_max, [&](std::span<std::byte>) {
      board->roll_instructions = stop_counting_instructions();
      board->phase = Phase::running;
      demand(segments_in(file("")).back().path != filled, "the segment did not roll");
      die();
    }));
  }

  void run_remote_publisher() {
    std::optional<Publisher> publisher;
    eventually([&] {
      return error_of([&] { publisher.emplace(name, PublisherOptions{dir(), 60s}); }) == "no error";
    });
    for (Random random(1);; board->acknowledged[remote] = publisher->journalled()) {
      if (publisher->published() >= board->remote_quota) {
        std::this_thread::sleep_for(300us);
        continue;
      }
      const Stamp stamp = Stamp::of_any_size(publisher->published() + 1, remote, random);
      check(publisher->claim(stamp.key(), stamp.size, stamp));
    }
  }

  void run_follower(std::size_t which, std::chrono::nanoseconds lifetime) {
    die_after(lifetime);
    Board::Follower& follower = board->followers.at(which);
    Subscriber subscriber = subscribe({.prefixes = {which == 0 ? "" : Stamp::key_prefix(remote)},
                                       .from = Position::sequence(1),
                                       .cursor = std::to_string(which)});
    std::uint64_t last = 0;
    const auto on_message = [&](const Message& message) {
      const Stamp stamp = Stamp::read(message);
      const std::uint64_t place = which == 0 ? message.sequence : stamp.number;
      if (last != 0 ? place != last + 1
                    : place <= follower.committed || place > follower.delivered + 1) {
        demand(false,
               fmt::format("cursor {} got {} after {}; it had committed {} of {}", which, place,
                           last, follower.committed.load(), follower.delivered.load()));
      }
      follower.delivered = last = place;
    };
    for (;; subscriber.wait(5ms)) {
      subscriber.poll(on_message);
      subscriber.commit();
      if (last != 0) follower.committed = last;
    }
  }

  /// Replaces those that have died, until both cursors are past `sequence`.
  void drive_followers(Random& random, Sequence sequence) {
    eventually([&] {
      for (std::size_t which = 0; which < followers.size(); ++which) {
        if (followers[which] && !followers[which]->dead()) continue;
        const auto lifetime = 300us * random.any_scale(11);
        followers[which].reset();
        followers[which].emplace([&] { run_follower(which, lifetime); });
        ++follower_lives;
      }
      const auto cursors = list_cursors(name, dir());
      return cursors.size() == 2 && std::min(cursors[0].next_seq, cursors[1].next_seq) > sequence;
    });
  }

  /// Reads what the last engine added. Each author's numbers must go on by one.
  void audit_journal() {
    const std::array<std::uint64_t, 2> owed{board->acknowledged[0], board->acknowledged[1]};
    const Range range = read_range(name, dir());
    demand(range.epochs.size() == 1, "an epoch began");
    subscribe({.from = Position::sequence(audited() + 1), .until = Position::now()})
        .run([&](const Message& message) {
          const Stamp stamp = Stamp::read(message);
          if (message.sequence != audited() + 1 || stamp.number != ++journalled.at(stamp.author)) {
            demand(false,
                   fmt::format("message {} is author {}'s number {}, not {}", message.sequence,
                               stamp.author, stamp.number, journalled.at(stamp.author)));
          }
        });
    demand(range.last_seq == audited(), "the journal's end moved back");
    demand(journalled[0] >= owed[0] && journalled[1] >= owed[1], "acknowledged messages are lost");
  }
  [[nodiscard]] Sequence audited() const { return journalled[0] + journalled[1]; }

  /// Whether the newest segment is begun, and the one before has no end mark yet.
  [[nodiscard]] bool half_rolled() const {
    return segments_in(file("")).end()[-2].records().back().kind != StoredRecord::end_mark;
  }

  Shared<Board> board;
  std::array<std::optional<Doomed>, 2> followers;
  int follower_lives = 0;
  std::array<std::uint64_t, 2> journalled{};

 private:
  Count edges_;  // The starts and ends of disk calls.
  Count fatal_edge_;
};

TEST_F(Kills, two_hundred_lose_nothing_acknowledged_and_repeat_nothing) {
  constexpr int rounds = 200;
  static constexpr std::array aims{Aim::start_by_time, Aim::start_by_call, Aim::run_by_time,
                                   Aim::roll,          Aim::run_by_time,   Aim::run_by_call,
                                   Aim::close,         Aim::roll};
  Random random(seed_for(1));
  std::vector<Round> plan;
  for (int i = 0; i < rounds; ++i) {
    // Spread evenly, so that no stretch of a start or a roll goes without a kill.
    const double moment = (i + static_cast<double>(random.below(100)) / 100) / rounds;
    plan.push_back({aims.at(plan.size() % aims.size()), moment, serving, random.next()});
    Round& round = plan.back();
    if (random.one_in(2)) round.options.sync = Sync::always;
    if (random.one_in(2)) round.options.retain.bytes = 10 * segment_bytes_min;
  }
  std::shuffle(plan.begin(), plan.end(), std::mt19937(1));

  const Doomed publisher([&] { run_remote_publisher(); });
  Doomed([&] { run_engine({.options = serving}); }).await_death();  // Times a start and a roll.
  std::map<Phase, int> deaths;
  int half_rolls = 0;
  int half_prepared = 0;
  for (const Round& round : plan) {
    SCOPED_TRACE(
        fmt::format("round {}, aim {}", &round - plan.data(), static_cast<int>(round.aim)));
    const Doomed engine([&] { run_engine(round); });
    // While they keep up, retention removes nothing that they have yet to read.
    drive_followers(random, audited());
    engine.await_death();
    ++deaths[board->phase];
    half_rolls += board->phase == Phase::rolling && half_rolled() ? 1 : 0;
    half_prepared += exists(file("segment.new")) ? 1 : 0;
    ASSERT_NO_THROW(audit_journal());
    ASSERT_FALSE(publisher.dead());
  }

  Doomed([&] {
    Stream& stream = host(serving);
    board->remote_quota += 100;
    eventually(
        [&] { return stream.poll() == 0 && board->acknowledged[remote] >= board->remote_quota; });
    close();
  }).await_death();
  audit_journal();
  EXPECT_EQ(journalled[remote], board->remote_quota);
  drive_followers(random, audited());
  EXPECT_EQ(board->followers[0].delivered, audited());
  EXPECT_EQ(board->followers[1].delivered, journalled[remote]);
  const Range range = read_range(name, dir());
  Sequence next = range.first_seq;
  subscribe({.from = Position::earliest(), .until = Position::now()})
      .run([&](const Message& message) {
        Stamp::read(message);
        ASSERT_EQ(message.sequence, next++);
      });
  EXPECT_EQ(next, audited() + 1);

  fmt::print(
      "Kills: {} starting, {} running, {} rolling ({} between two segments), {} closing; {} while "
      "preparing a segment. {} subscribers. {} embedded and {} remote messages.\n",
      deaths[Phase::starting], deaths[Phase::running], deaths[Phase::rolling], half_rolls,
      deaths[Phase::closing], half_prepared, follower_lives, journalled[embedded],
      journalled[remote]);
  EXPECT_GE(deaths[Phase::starting], 15);
  EXPECT_GE(deaths[Phase::running], 15);
  EXPECT_GE(deaths[Phase::rolling], 15);
  EXPECT_GE(half_rolls, 1);
  EXPECT_GE(follower_lives, 10);
  EXPECT_GE(journalled[remote], 1000U);
  EXPECT_GT(range.first_seq, 1U);
}

}  // namespace
}  // namespace fanwire::testing
