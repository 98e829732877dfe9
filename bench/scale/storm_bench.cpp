// A live subscriber's latency while others come and die, or replay from a cold cache.
#include <sys/wait.h>

#include <csignal>
#include <utility>

#include "harness/resident.hpp"
#include "scale/scale.hpp"
#include "scale/usage.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {
namespace {

constexpr double period_ns = 10'000;
constexpr std::uint32_t live_messages_max = 6'000'000;

using Storm = std::function<Figures(const std::filesystem::path& dir)>;

/// Publishes on schedule until the storm is over, and takes each message from a keyed subscription.
Figures stay_live(const std::filesystem::path& dir, Stage& stage) {
  unpin_thread(cpus().publisher);  // The subscriber's monitor keeps off the live core too.
  Samples samples(scaled(live_messages_max));
  Samples since_sent(scaled(live_messages_max));
  Engine engine(pinned_engine(dir));
  Stream& stream = engine.open(stream_name);
  const std::vector<KeyId> ids = define_keys(stream);
  Subscriber live(stream_name, {.prefixes = {"K"}, .dir = dir}, Wait::spin);
  await_caught_up(live, 1);
  const Script script;
  settle();
  const double descriptors = descriptor_count();
  const auto bytes = static_cast<double>(resident_bytes());
  const double cpu_ns = others_cpu_ns();
  engine.pin();
  stage.opened.raise();

  const Schedule schedule{ticks(), to_ticks(period_ns)};
  Ticks longest_stall = 0;
  for (std::uint32_t index = 0; index < 32 || !stage.done.raised(); ++index) {
    Ticks sent = ticks();
    while (sent < schedule.due(index)) {
      const Ticks before = std::exchange(sent, ticks());
      longest_stall = std::max(longest_stall, sent - before);
    }
    publish<small_payload_bytes>(stream, ids[script[index].key()], script[index]);
    const auto take = [&](const Message& message) {
      if (load_word(message.payload.data()) != script[index].word) throw Error("a wrong message");
      const Ticks now = ticks_after_loads();
      samples.add(now - schedule.due(index));
      since_sent.add(now - sent);
    };
    while (live.poll(take) == 0) {
    }
  }

  Figures figures = samples.percentiles();
  figures["sent_p999_ns"] = since_sent.percentiles().at("p999_ns");
  figures["stall_ns"] = to_ns(longest_stall);
  figures["helpers_cpu_ns"] = others_cpu_ns() - cpu_ns;
  while (read_stat(stream_name, dir, Pins::skip).subscribers.size() != 1) settle();
  settle();
  // Each segment that the writer has begun meanwhile may hold one.
  constexpr double segments_max = 8;
  if (descriptor_count() > descriptors + segments_max) throw Error("the engine leaks descriptors");
  figures["bytes"] = static_cast<double>(resident_bytes());
  figures["bytes_before"] = bytes;
  return figures;
}

/// The live path has one core. The storm and the engine's other threads share the other.
Figures weather(Round& round, const Storm& storm) {
  const Shared<Stage> stage;
  round.start("live", [&] { return stay_live(round.dir(), *stage); });
  round.start("storm", [&] {
    pin_thread(cpus().subscriber);
    stage->opened.wait();
    Figures figures = storm(round.dir());
    stage->done.raise();
    return figures;
  });
  return round.finish();
}

/// Subscribes, each with a connection of its own, and is killed as soon as they are all live.
[[noreturn]] void come_and_die(const std::filesystem::path& dir, const Workload& workload,
                               std::uint32_t first, std::uint32_t count) {
  std::vector<Subscriber> subscribers;
  for (std::uint32_t subscriber = first; subscriber < first + count; ++subscriber) {
    SubscribeOptions options{.dir = dir};
    std::ranges::transform(workload.keys_of(subscriber % workload.audience().subscribers),
                           std::back_inserter(options.keys), key_name);
    subscribers.emplace_back(stream_name, options);
  }
  for (Subscriber& subscriber : subscribers) {
    for (bool live = false; !live && subscriber.wait();) {
      subscriber.poll([](const Message&) {},
                      [&](const Event& event) { live |= event.kind == Event::Kind::caught_up; });
    }
  }
  static_cast<void>(raise(SIGKILL));
  _exit(EXIT_FAILURE);
}

Figures churn(const std::filesystem::path& dir, std::uint32_t per_second_wanted) {
  constexpr std::uint32_t per_process = 10;
  constexpr std::uint32_t alive_max = 8;
  const std::chrono::nanoseconds span = std::chrono::milliseconds(std::max(20U, scaled(3000)));
  const Workload workload({1000, true}, 0, false);
  const auto start = std::chrono::steady_clock::now();
  std::uint32_t born = 0;
  std::uint32_t alive = 0;
  const auto bury = [&] {
    int status = 0;
    checked(wait(&status), "wait for a subscriber");
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) throw Error("a subscriber failed");
    --alive;
  };
  for (; per_second_wanted != 0 && std::chrono::steady_clock::now() < start + span;
       born += per_process) {
    if (alive == alive_max) bury();
    if (checked(fork(), "start a subscriber") == 0) come_and_die(dir, workload, born, per_process);
    ++alive;
    std::this_thread::sleep_until(
        start + std::chrono::microseconds((born + per_process) * 1'000'000LL / per_second_wanted));
  }
  std::this_thread::sleep_until(start + span);
  while (alive > 0) bury();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  return {{"per_second", born / took.count()}};
}

/// One replay in ten wants every key of a tenth of the history, and the others all of one key.
class Replays {
 public:
  Replays(const History& history, std::uint32_t count)
      : history_(history), count_(count), expected_(count) {
    for (std::uint32_t index = 0; index < history.messages; ++index) {
      const std::uint32_t key = history.key_of(index);
      if (key < count && !is_wide(key)) expected_.add(key, history.stamp(index));
    }
    for (std::uint32_t replay = 0; replay < count; replay += 10) {
      for (std::uint32_t index = first_of(replay); index < end_of(replay); ++index) {
        expected_.add(replay, history.stamp(index));
      }
    }
  }

  [[nodiscard]] Figures run(const std::filesystem::path& dir) const {
    Digests digests(count_);
    Poller poller;
    const double ns = ns_of([&] {
      for (std::uint32_t replay = 0; replay < count_; ++replay) {
        SubscribeOptions options{.from = Position::sequence(first_of(replay) + 1),
                                 .until = Position::sequence(end_of(replay)),
                                 .tag = replay,
                                 .dir = dir};
        if (!is_wide(replay)) options.keys = {key_name(replay)};
        poller.subscribe(stream_name, options);
      }
      poller.run([&](const Message& message) { digests.handler()(message.tag, message.payload); });
    });
    digests.require_equal(expected_);
    return {{"replays_ns", ns}};
  }

 private:
  static bool is_wide(std::uint32_t replay) { return replay % 10 == 0; }
  [[nodiscard]] std::uint32_t first_of(std::uint32_t replay) const {
    return is_wide(replay) ? history_.messages / 10 * (replay / 10 % 10) : 0;
  }
  [[nodiscard]] std::uint32_t end_of(std::uint32_t replay) const {
    return is_wide(replay) ? first_of(replay) + history_.messages / 10 : history_.messages;
  }

  History history_;
  std::uint32_t count_;
  Digests expected_;
};

Figures during_cold_replays(std::uint32_t count) {
  const History history{scaled(10'000'000)};
  const Replays replays(history, std::max(2U, scaled(count)));
  Round round(sustained_round_limit);
  fill_journal(history, round.dir());
  evict(round.dir());
  return weather(round, [&](const std::filesystem::path& dir) { return replays.run(dir); });
}

/// A warm replay of everything, in a journal that was cold and has had `cold_keys` replayed first.
Figures replay_after_cold(std::uint32_t cold_keys) {
  const History history = standard_history();
  Round round(sustained_round_limit);
  fill_journal(history, round.dir());
  evict(round.dir());
  round.start("reader", [&] {
    const NewSubscriber reader(round.dir());
    const auto read = [&](const Query& query, Answer& answer) { reader.read(query, answer); };
    std::vector<Query> rare = queries_of(history, Query::Kind::key);
    rare.resize(cold_keys);
    if (!rare.empty()) static_cast<void>(time_queries(rare, read));
    return time_queries({5, queries_of(history, Query::Kind::everything).front()}, read);
  });
  return round.finish();
}

}  // namespace

void add_storm_cases(Catalog& catalog) {
  add_sizes(catalog, "storm", {0, 1000, 10'000}, [](std::uint32_t per_second_wanted) {
    Round round(sustained_round_limit);
    return weather(round, [=](const auto& dir) { return churn(dir, per_second_wanted); });
  });
  add_sizes(catalog, "cold-replays", {100, 1000}, during_cold_replays);
  add_sizes(catalog, "after-cold-key", {0, 1}, replay_after_cold);
}

}  // namespace fanwire::bench
