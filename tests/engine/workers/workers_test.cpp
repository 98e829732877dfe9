// Streams whose subscribers are served by workers.
#include <sched.h>

#include <fstream>
#include <random>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using namespace std::chrono_literals;

/// The value of one line of /proc's `status`, for each worker of this process.
std::vector<std::string> status_of_workers(const std::string& field) {
  std::map<int, std::string> by_id;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(task.path() / "status");
    std::string line;
    if (!std::getline(status, line) || line != "Name:\tfw-worker") continue;
    while (std::getline(status, line) && !line.starts_with(field + ":")) {
    }
    by_id[std::stoi(task.path().filename())] = line.substr(line.find('\t') + 1);
  }
  std::vector<std::string> values;
  values.reserve(by_id.size());
  for (const auto& [id, value] : by_id) values.push_back(value);
  return values;
}

/// How often each of that many workers has slept, once all are asleep.
std::vector<int> sleeps_once_settled(std::size_t workers) {
  eventually([&] { return status_of_workers("State") == Lines(workers, "S (sleeping)"); });
  std::vector<int> sleeps;
  for (const std::string& count : status_of_workers("voluntary_ctxt_switches")) {
    sleeps.push_back(std::stoi(count));
  }
  return sleeps;
}

bool maps_a_removed_segment(const std::filesystem::path& dir) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(dir) != std::string::npos && line.ends_with("(deleted)")) return true;
  }
  return false;
}

class Workers : public EngineTest {
 protected:
  Stream& host_with(unsigned workers, StreamOptions options = small) {
    options.workers = workers;
    return host(options);
  }
  /// Pollers of their own, so that each worker gets some.
  std::vector<Subscriber> subscribe_many(std::size_t count, const SubscribeOptions& options) {
    std::vector<Subscriber> subscribers;
    while (subscribers.size() < count) subscribers.push_back(subscribe_live(options));
    return subscribers;
  }
};

TEST_F(Workers, a_lone_message_wakes_every_worker_whenever_it_comes) {
  Stream& stream = host_with(3);
  std::vector<Subscriber> subscribers = subscribe_many(3, {.keys = {"odd", "even"}});
  subscribers.push_back(subscribe_live());
  std::minstd_rand random(1);
  for (Sequence sequence = 1; sequence <= 1000; ++sequence) {
    // About as long as a worker spins, so that some messages meet one on its way to sleep.
    const auto due = std::chrono::steady_clock::now() + random() % 100 * 1us;
    while (std::chrono::steady_clock::now() < due) {
    }
    publish_numbered(stream, 1);
    for (Subscriber& subscriber : subscribers) Tally(sequence).read_through(subscriber, sequence);
  }
}

TEST_F(Workers, pollers_are_shared_out_and_a_worker_without_any_sleeps_through_bursts) {
  constexpr int bursts = 40;
  Stream& stream = host_with(3);
  const std::vector<Subscriber> subscribers = subscribe_many(2, {.keys = {"odd"}});
  const std::vector<int> before = sleeps_once_settled(3);
  const auto start = std::chrono::steady_clock::now();
  std::vector<int> after;
  for (int i = 0; i < bursts; ++i) {
    publish_numbered(stream, 1);
    eventually([&] {
      after = sleeps_once_settled(3);
      return after[0] > before[0] + i && after[1] > before[1] + i;
    });
  }
  // The flusher moves it on once a second.
  EXPECT_LE(after[2] - before[2], 2 + (std::chrono::steady_clock::now() - start) / 500ms);
}

TEST_F(Workers, nothing_wakes_them_in_a_quiet_stream) {
  host_with(2);
  const Subscriber subscriber = subscribe_live({.keys = {"odd"}});
  eventually([&] {
    const std::vector<int> before = sleeps_once_settled(2);
    std::this_thread::sleep_for(1100ms);
    return sleeps_once_settled(2) == before;
  });
}

TEST_F(Workers, a_full_ring_goes_to_replay_and_comes_back) {
  constexpr Sequence count = 200'000;
  Stream& stream = host_with(2);
  std::vector<Subscriber> subscribers = subscribe_many(2, {.keys = {"odd"}});
  publish_numbered(stream, count, 7);
  eventually([&] { return stat().counters.at("rings_filled") == 2; });
  for (Subscriber& subscriber : subscribers) Tally(1, 2).read_through(subscriber, count - 1);
  eventually(
      [&] { return std::ranges::count(stat().subscribers, "live", &SubscriberStat::state) == 2; });
  publish_numbered(stream, 1);
  for (Subscriber& subscriber : subscribers) Tally(count + 1).read_through(subscriber, count + 1);
  subscribers.clear();
  eventually([&] { return stat().counters.at("disconnects") == 2; });
  // Each had one key, and the empty one.
  eventually([&] { return stat().counters.at("stale_identities_dropped") == 4; });
}

TEST_F(Workers, each_resolves_the_keys_and_prefixes_that_appear_later) {
  Stream& stream = host_with(2);
  std::vector<Subscriber> subscribers = subscribe_many(2, {.keys = {"IBM"}, .prefixes = {"AA"}});
  for (const char* key : {"A", "AAPL", "MSFT", "IBM", "AA"}) check(stream.publish(key, "x"));
  for (Subscriber& subscriber : subscribers) {
    EXPECT_EQ(take(subscriber, 3), (Lines{"2 AAPL x", "4 IBM x", "5 AA x"}));
  }
}

TEST_F(Workers, under_sync_always_they_deliver_only_what_is_on_the_disk) {
  Stream& stream = host_with(2, {.segment_bytes = segment_bytes_min, .sync = Sync::always});
  std::vector<Subscriber> subscribers = subscribe_many(2, {.keys = {"odd", "even"}});
  for (Sequence sequence = 1; sequence <= 20; ++sequence) {
    publish_numbered(stream, 1);
    for (Subscriber& subscriber : subscribers) {
      Tally(sequence).read_through(subscriber, sequence);
      ASSERT_EQ(stream.durable_sequence(), sequence);
    }
  }
}

TEST_F(Workers, one_without_subscribers_pins_no_segment) {
  Stream& stream =
      host_with(2, {.segment_bytes = segment_bytes_min, .retain = {.bytes = segment_bytes_min}});
  publish_numbered(stream, 300'000, 100);
  eventually([&] { return read_range(name, dir()).first_seq > 100'000; });
  eventually([&] { return !maps_a_removed_segment(dir()); });
}

TEST_F(Workers, they_run_on_the_cpus_that_are_named) {
  const auto cpu = static_cast<unsigned>(sched_getcpu());
  Engine engine({.dir = dir(), .worker_cpus = {cpu}});
  Stream& stream = engine.open(name, {.segment_bytes = segment_bytes_min, .workers = 2});
  std::vector<Subscriber> subscribers = subscribe_many(2, {.keys = {"odd"}});
  EXPECT_EQ(status_of_workers("Cpus_allowed_list"), Lines(2, std::to_string(cpu)));
  publish_numbered(stream, 1);
  for (Subscriber& subscriber : subscribers) Tally().read_through(subscriber, 1);
  EXPECT_EQ(status_of_workers("State"), Lines(2, "R (running)"));
}

TEST_F(Workers, impossible_ones_are_refused) {
  const auto cpu = static_cast<unsigned>(sched_getcpu());
  EXPECT_TRUE(contains(error_of([&] { host_with(workers_max + 1); }), "at most 64 workers"));
  EXPECT_TRUE(contains(error_of([] { Engine({.worker_cpus = {99'999}}); }), "no CPU 99999"));
  EXPECT_TRUE(contains(error_of([&] { Engine({.cpu = cpu, .worker_cpus = {cpu}}); }),
                       "is the sequencer's"));
}

}  // namespace
}  // namespace fanwire::testing
