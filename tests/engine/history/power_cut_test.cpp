// A power cut loses nothing that the engine had said was durable, and it then starts unattended.
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <thread>

#include "engine/fixture.hpp"
#include "engine/history/disk.hpp"
#include "engine/history/doomed.hpp"
#include "engine/history/seed.hpp"
#include "engine/history/stamp.hpp"
#include "engine/history/stored.hpp"

namespace fanwire::testing {
namespace {

using namespace std::chrono_literals;
using Count = std::atomic<std::uint64_t>;

void raise_to(Count& count, std::uint64_t value) {
  for (std::uint64_t seen = count; seen < value && !count.compare_exchange_weak(seen, value);) {
  }
}

/// A list that can be shared between processes.
template <class T>
struct List {
  void add(const T& item) {
    items.at(size) = item;
    ++size;
  }
  T* begin() { return items.data(); }
  T* end() { return begin() + size; }

  std::array<T, 1024> items;
  Count size;
};

/// What the engine's users know. It is elsewhere, so no cut touches it.
struct Knowledge {
  Count promised;   // Said to be durable; or under Sync::always, seen or acknowledged.
  Count published;  // The most that the stream may ever have held.
  Sequence last = 0;
  Sync sync = Sync::background;  // Of the last engine to publish.
  bool unclean = false;          // An engine has published since the last cut, and not closed.
  bool epoch_owed = false;
  bool epoch_allowed = false;
  bool recovering = false;
  List<Epoch> epochs;
  /// Where each engine in turn began to publish. Its place here is its messages' author.
  List<Sequence> first_sequences;

  struct Cursor {
    std::uint64_t name = 0;
    Sequence at_least = 0;
    Sequence at_most = 0;
    Sequence fork = UINT64_MAX;  // The lowest since it was made.
  };
  List<Cursor> cursors;
  std::uint64_t names_used = 0;

  // So that the test can show what it covered.
  Count start_edges;
  int cuts_in_recovery = 0;
  int cuts_that_lost_messages = 0;
  int cursors_resumed = 0;
  int cursors_refused = 0;

  [[nodiscard]] bool has_met_hard_cases() const {
    return std::min({cuts_in_recovery, cuts_that_lost_messages, cursors_resumed, cursors_refused}) >
           0;
  }
};

class PowerCuts : public EngineTest {
 protected:
  static constexpr const char* boot_id = "/proc/sys/kernel/random/boot_id";

  void SetUp() override {
    if (unshare(CLONE_NEWNS) != 0) GTEST_SKIP() << "another boot id needs root";
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    choose_boot_id();
    ASSERT_EQ(mount(boot_file().c_str(), boot_id, nullptr, MS_BIND, nullptr), 0);
    boot_id_replaced_ = true;
  }
  void TearDown() override {
    if (boot_id_replaced_) umount(boot_id);
  }

  /// Each round has an engine publish until it dies. Most deaths are power cuts, and after many of
  /// them the next engines die in recovery too. Throws at the first broken promise.
  void endure(Disk& disk, std::uint64_t seed, const std::function<bool(int)>& enough) {
    random_ = Random(seed_for(seed));
    retained_ = seed % 3 == 0 ? 10 : 2000;
    const auto live = [&](void (PowerCuts::*life)(Disk&)) {
      Doomed([&] {
        disk.attach();
        around_disk_calls([&] { at_edge(); });
        (this->*life)(disk);
      }).await_death();
      random_ = Random(random_.next() + 1);
      if (random_.one_in(5)) return;
      disk.cut(random_);
      choose_boot_id();
      known->cuts_in_recovery += known->recovering ? 1 : 0;
      known->epoch_allowed = true;
      known->epoch_owed |= std::exchange(known->unclean, false);
    };
    for (int round = 0; !enough(round); ++round) {
      demand(round < 150, "the cuts never came to a hard case");
      while (random_.one_in(3)) live(&PowerCuts::die_recovering);
      live(&PowerCuts::recover_and_publish);
    }
    live(&PowerCuts::recover_and_check);
  }

  void endure_hard_cases(Disk& disk, std::uint64_t seed) {
    endure(disk, seed, [&](int rounds) { return rounds >= 15 && known->has_met_hard_cases(); });

    fmt::print("{} cuts, {} in recovery; {} lost messages. {} cursors resumed, {} were refused.\n",
               cuts(), known->cuts_in_recovery, known->cuts_that_lost_messages,
               known->cursors_resumed, known->cursors_refused);
  }

  [[nodiscard]] int cuts() const { return boots_ - 1; }

  Shared<Knowledge> known;

 private:
  [[nodiscard]] std::filesystem::path boot_file() const { return boot_folder_.path() / "id"; }
  void choose_boot_id() {
    overwrite(boot_file(), 0, fmt::format("00000000-0000-4000-8000-{:012x}\n", ++boots_));
  }

  void at_edge() {
    const std::scoped_lock lock(stream_mutex_);
    if (stream_ != nullptr) raise_to(known->promised, stream_->durable_sequence());
    if (++edges_ == fatal_edge_) die();
  }
  void die_within_edges(std::uint64_t count) { fatal_edge_ = edges_ + 1 + random_.below(count); }

  Stream& start() {
    sync_ = random_.one_in(2) ? Sync::always : Sync::background;
    known->recovering = true;
    Stream& stream = host({.segment_bytes = segment_bytes_min,
                           .retain = {.count = retained_},
                           .sync = sync_,
                           .accept_publishers = true});
    known->recovering = false;
    known->start_edges = edges_.load();
    set_stream(&stream);
    at_edge();
    return stream;
  }
  void set_stream(Stream* stream) {
    const std::scoped_lock lock(stream_mutex_);
    stream_ = stream;
  }

  void die_recovering(Disk& /*disk*/) {
    die_within_edges(known->start_edges + 20);
    start();
  }

  void recover_and_check(Disk& /*disk*/) {
    if (known->epochs.size != 0) {
      const Sequence seen = check_messages("before recovery");
      if (known->sync == Sync::always) raise_to(known->promised, seen);
      if (random_.one_in(8)) die();
    }
    const Sequence last = start().last_sequence();
    demand(last >= known->promised, fmt::format("the journal ends at {}, but {} were promised",
                                                last, known->promised.load()));
    demand(check_messages("after recovery") == last, "the messages end before the journal");
    check_epochs(last + 1);
    check_cursors(last + 1);
    known->cuts_that_lost_messages += last < known->last ? 1 : 0;
    known->last = last;
  }

  /// Returns the last sequence.
  Sequence check_messages(const char* when) {
    const Sequence removable = known->published - std::min(known->published.load(), retained_);
    Sequence next = 1;
    std::vector<std::string> keys;
    std::vector<Sequence> keyed;
    const auto complain = [&](const std::string& what) {
      demand(false,
             fmt::format("{}, at {} of {} promised: {}", when, next, known->promised.load(), what));
    };
    const auto on_message = [&](const Message& message) {
      const Stamp stamp = Stamp::read(message);
      const Sequence* firsts = known->first_sequences.begin();
      const auto author =
          std::upper_bound(firsts, firsts + known->first_sequences.size, next) - firsts - 1;
      if (message.sequence != next || stamp.number != next || stamp.author != author) {
        complain(fmt::format("{} came, as engine {}'s {}", message.sequence, stamp.author,
                             stamp.number));
      }
      if (next % 20 == 7 && std::find(keys.begin(), keys.end(), message.key()) == keys.end())
        keys.emplace_back(message.key());
      if (next % 20 == 7) keyed.push_back(next);
      ++next;
    };
    const auto on_event = [&](const Event& event) {
      if (event.kind == Event::Kind::failed) complain(event.reason);
      if (event.kind != Event::Kind::gap) return;
      const Gap& gap = event.gap;
      if (gap.first == next && gap.cause == Gap::Cause::torn && stream_ == nullptr) return;
      if (gap.first != next || gap.cause != Gap::Cause::removed ||
          next + gap.count > removable + 1) {
        complain(describe(gap));
      }
      next += gap.count;
    };
    subscribe({.from = Position::sequence(1), .until = Position::now()}).run(on_message, on_event);
    if (next <= known->promised) complain("it ends");

    // An index may have outlived the records that it was built from.
    std::vector<Sequence> indexed;
    subscribe({.keys = keys, .from = Position::sequence(1), .until = Position::now()})
        .run([&](const Message& message) { indexed.push_back(message.sequence); },
             [](const Event&) {});
    // Retention goes on meanwhile.
    for (auto* found : {&keyed, &indexed})
      std::erase_if(*found, [&](Sequence at) { return at <= removable; });
    if (!keys.empty() && indexed != keyed) complain("a replay of some keys differs");
    return next - 1;
  }

  void check_epochs(Sequence next) {
    const std::vector<Epoch> epochs = read_range(name, dir()).epochs;
    const std::size_t before = known->epochs.size;
    demand(epochs.size() >= before &&
               std::equal(known->epochs.begin(), known->epochs.end(), epochs.begin()),
           "an epoch is forgotten");
    if (epochs.size() == before) {
      demand(!known->epoch_owed, "no epoch began");
    } else {
      demand(before == 0 || known->epoch_allowed, "an epoch began without a power cut");
      demand(epochs.back().first_seq == next, "the new epoch does not begin at the fork");
    }
    for (std::size_t i = before; i < epochs.size(); ++i) known->epochs.add(epochs[i]);
    known->epoch_owed = known->epoch_allowed = false;
  }

  /// Older ones too, whose sequences have been used again by now.
  void check_cursors(Sequence next) {
    const std::size_t count = known->cursors.size;
    for (std::size_t i = count - std::min<std::size_t>(count, 6); i < count; ++i) {
      Knowledge::Cursor& cursor = known->cursors.items.at(i);
      cursor.fork = std::min(cursor.fork, next);
      Sequence resumed = 0;
      const std::string refusal = error_of([&] {
        Subscriber subscriber = subscribe(
            {.from = Position::sequence(1U << 30), .cursor = std::to_string(cursor.name)});
        resumed = std::stoul(take(subscriber, 1).at(0).substr(sizeof("subscribed")));
      });
      demand(resumed != 0
                 ? resumed >= cursor.at_least && resumed <= std::min(cursor.at_most, cursor.fork)
                 : cursor.at_most > cursor.fork,
             fmt::format("a cursor from {} to {}, with a fork at {}, resumes at {}: {}",
                         cursor.at_least, cursor.at_most, cursor.fork, resumed, refusal));
      ++(resumed != 0 ? known->cursors_resumed : known->cursors_refused);
    }
  }

  Subscriber make_cursor(Sequence at) {
    const std::uint64_t cursor = ++known->names_used;
    Subscriber subscriber =
        subscribe({.from = Position::sequence(at), .cursor = std::to_string(cursor)});
    known->cursors.add({cursor, at, at});
    return subscriber;
  }

  void recover_and_publish(Disk& disk) {
    recover_and_check(disk);
    const Sequence first = stream_->last_sequence() + 1;
    stamp_ = {first - 1, static_cast<std::uint32_t>(known->first_sequences.size)};
    known->first_sequences.add(first);
    known->unclean = true;
    known->sync = sync_;
    follow(first);
    bytes_left_ = static_cast<std::int64_t>(random_.one_in(3) ? random_.any_scale(20)
                                                              : random_.below(7 << 20));
    if (random_.one_in(2)) die_within_edges(60);
    if (random_.one_in(3)) return publish_through_a_ring();
    while (bytes_left_ > 0) publish_burst(disk);
    if (!random_.one_in(5)) return;
    known->unclean = false;
    set_stream(nullptr);
    engine().close();
    raise_to(known->promised, stamp_.number);
  }

  void choose_next_message() {
    stamp_ = Stamp::of_any_size(stamp_.number + 1, stamp_.author, random_);
    bytes_left_ -= stamp_.size;
    known->last = stamp_.number;
    raise_to(known->published, stamp_.number);
  }

  void publish_through_a_ring() {
    const Sequence before = stamp_.number;
    std::thread([this] { engine().run(); }).detach();
    Publisher publisher(name, {.dir = dir()});
    while (bytes_left_ > 0) {
      choose_next_message();
      check(publisher.claim(stamp_.key(), stamp_.size, stamp_));
      if (sync_ == Sync::always) raise_to(known->promised, before + publisher.journalled());
    }
    die();
  }

  void publish_burst(Disk& disk) {
    {
      Batch batch = stream_->batch();
      for (auto n = 1 + random_.below(8); n > 0; --n) {
        choose_next_message();
        check(batch.claim(stamp_.key(), stamp_.size, [&](std::span<std::byte> space) {
          if (random_.one_in(300)) disk.write_back(space.data());
          stamp_(space);
        }));
      }
    }
    if (random_.one_in(300)) {
      check(stream_->flush());
      raise_to(known->promised, stamp_.number);
    }
    if (random_.one_in(bytes_left_ > 0 ? 100 : 2)) {
      make_cursor(1 + (sync_ == Sync::always ? stream_->durable_sequence() : stamp_.number));
    }
    if (random_.one_in(10)) std::this_thread::sleep_for(50us);
    raise_to(known->promised, stream_->durable_sequence());
  }

  /// A subscriber that commits its cursor as it goes.
  void follow(Sequence first) {
    Subscriber made = make_cursor(first);
    Knowledge::Cursor& cursor = known->cursors.end()[-1];
    std::thread([this, &cursor, subscriber = std::move(made)]() mutable {
      for (;; subscriber.wait()) {
        subscriber.poll(
            [&](const Message& message) {
              cursor.at_most = message.sequence + 1;
              if (sync_ == Sync::always) raise_to(known->promised, message.sequence);
            },
            [&](const Event& event) { cursor.at_most = std::max(cursor.at_most, event.sequence); });
        subscriber.commit();
      }
    }).detach();
  }

  Random random_{0};
  Sequence retained_ = 0;
  ScratchDir boot_folder_;
  bool boot_id_replaced_ = false;
  int boots_ = 0;

  // These are one engine's, in its own process.
  Sync sync_ = Sync::background;
  std::mutex stream_mutex_;
  Stream* stream_ = nullptr;
  Stamp stamp_;
  std::int64_t bytes_left_ = 0;
  Count edges_;  // The starts and ends of disk calls.
  Count fatal_edge_;
};

class SimulatedCuts : public PowerCuts, public ::testing::WithParamInterface<std::uint64_t> {};

TEST_P(SimulatedCuts, lose_nothing_that_was_promised) {
  SimulatedDisk disk(dir());
  EXPECT_NO_THROW(endure_hard_cases(disk, GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Seeds, SimulatedCuts, ::testing::Range<std::uint64_t>(1, 4),
                         ::testing::PrintToStringParamName());

/// A new stream has few files, and its first segments may have no names on the disk yet.
class EarlyCuts : public SimulatedCuts {};

TEST_P(EarlyCuts, lose_nothing_that_was_promised) {
  SimulatedDisk disk(dir());
  EXPECT_NO_THROW(endure(disk, GetParam(), [](int rounds) { return rounds == 2; }));
}

INSTANTIATE_TEST_SUITE_P(Seeds, EarlyCuts, ::testing::Range<std::uint64_t>(10, 30),
                         ::testing::PrintToStringParamName());

class IgnoredFlushes : public PowerCuts,
                       public ::testing::WithParamInterface<SimulatedDisk::Ignores> {};

TEST_P(IgnoredFlushes, are_caught) {
  SimulatedDisk disk(dir(), GetParam());
  try {
    endure_hard_cases(disk, 1);
    ADD_FAILURE() << "it went unnoticed";
  } catch (const std::runtime_error& error) {
    fmt::print("Caught: {}\n", error.what());
    EXPECT_GE(cuts(), 1);
    EXPECT_FALSE(contains(error.what(), "hard case"));
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, IgnoredFlushes,
                         ::testing::Values(SimulatedDisk::Ignores::mapped_ranges,
                                           SimulatedDisk::Ignores::files,
                                           SimulatedDisk::Ignores::folders));

TEST_F(PowerCuts, on_ext4_lose_nothing_that_was_promised) {
  Ext4Disk disk(dir());
  EXPECT_NO_THROW(endure_hard_cases(disk, 1));
}

}  // namespace
}  // namespace fanwire::testing
