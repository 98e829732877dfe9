#include "systems/fanwire.hpp"

#include "harness/settings.hpp"

namespace fanwire::bench {
namespace {

StreamOptions with_publishers(StreamOptions options) {
  options.accept_publishers = true;
  return options;
}

}  // namespace

EngineOptions pinned_engine(const std::filesystem::path& dir) {
  return {.dir = dir, .cpu = cpus().publisher};
}

std::vector<KeyId> define_keys(Stream& stream, std::uint32_t count) {
  std::vector<KeyId> ids;
  ids.reserve(count);
  for (std::uint32_t key = 0; key < count; ++key) ids.push_back(stream.key(key_name(key)));
  return ids;
}

StreamOptions stream_options(const Plan& plan) {
  constexpr std::size_t key_definitions_bytes = std::size_t{2} << 20;
  const Sync sync = plan.synced ? Sync::always : Sync::background;
  if (plan.sustained) return {.retain = {.bytes = sustained_retain_bytes}, .sync = sync};
  // The engine keeps spare segments ahead of the writer, and would make more during the round.
  constexpr std::size_t spare_bytes = StreamOptions().segment_bytes;
  return {
      .prepare_bytes = plan.messages * plan.record_bytes() + key_definitions_bytes + spare_bytes,
      .sync = sync};
}

void run_until(const Signal& stop, Engine& engine, std::span<Input* const> inputs) {
  run_side_by_side([&] { engine.run(inputs); },
                   [&] {
                     stop.wait();
                     engine.stop();
                   });
}

void await_caught_up(Poller& poller, std::size_t count, const std::function<void()>& upkeep) {
  while (count > 0) {
    upkeep();
    const std::size_t calls =
        poller.poll([](const Message&) { throw Error("a message came before the round began"); },
                    [&](const Event& event) {
                      ThrowOnLoss()(event);
                      if (event.kind == Event::Kind::caught_up) --count;
                    });
    if (calls == 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

std::uint64_t read_journal(const std::filesystem::path& dir, Digests& digests,
                           const Position& from) {
  std::uint64_t calls = 0;
  Subscriber(stream_name, {.from = from, .until = Position::now(), .dir = dir})
      .run([&calls, handler = digests.handler()](const Message& message) {
        handler(0, message.payload);
        ++calls;
      });
  return calls;
}

void check_journal(const std::filesystem::path& dir, const Workload& workload) {
  const Range range = read_range(stream_name, dir);
  require_count(range.last_seq, workload.messages());
  const auto first = static_cast<std::uint32_t>(range.first_seq - 1);
  Digests digests(1);
  require_count(read_journal(dir, digests), workload.messages() - first);
  digests.require_equal(Digests(workload, first));
}

void Subscribers::subscribe(const std::filesystem::path& dir, std::uint32_t count,
                            const std::function<std::vector<std::string>(std::uint32_t)>& keys_of,
                            const Reach& reach) {
  for (std::uint32_t subscriber = 0; subscriber < count; ++subscriber) {
    poller_.subscribe(
        stream_name,
        {.keys = keys_of(subscriber), .tag = subscriber, .dir = dir, .remote = reach.remote});
  }
  await_caught_up(poller_, count, reach.upkeep);
  dir_ = dir;
}

void Subscribers::subscribe(const Scene& scene,
                            const std::function<std::string(std::uint32_t)>& name_of,
                            const Reach& reach) {
  subscribe(
      scene.round.dir(), scene.plan.audience.subscribers,
      [&](std::uint32_t subscriber) {
        std::vector<std::string> keys;
        for (const std::uint16_t key : scene.workload.keys_of(subscriber))
          keys.push_back(name_of(key));
        return keys;
      },
      reach);
}

Figures Subscribers::figures() const {
  std::uint64_t fallbacks = 0;
  const StreamStat stat = read_stat(stream_name, dir_);
  for (const SubscriberStat& subscriber : stat.subscribers) fallbacks += subscriber.fallbacks;
  return {{"fallbacks", static_cast<double>(fallbacks)}};
}

Fanwire::Sender::Sender(const Fanwire& system)
    : engine_(pinned_engine(system.scene.round.dir())),
      stream_(engine_.open(stream_name, stream_options(system.scene.plan))),
      ids_(define_keys(stream_)) {
  engine_.pin();
  system.scene.stage->opened.raise();
}

Fanwire::Receiver::Receiver(const Fanwire& system)
    : Subscribers(system.scene.plan.parked ? Wait::futex : Wait::spin) {
  system.scene.stage->opened.wait();
  subscribe(system.scene, key_name);
}

Fanwire::Echo::Echo(const Fanwire& system, const EngineOptions& options)
    : engine_(options),
      stream_(engine_.open(stream_name, with_publishers(stream_options(system.scene.plan)))) {
  define_keys(stream_);
  system.scene.stage->opened.raise();
}

void Fanwire::Echo::serve(const Signal& stop) { run_until(stop, engine_); }

Fanwire::Caller::Caller(const Fanwire& system)
    : Receiver(system), publisher_(stream_name, {.dir = system.scene.round.dir()}) {
  for (std::uint32_t key = 0; key < key_count; ++key) names_.push_back(key_name(key));
}

}  // namespace fanwire::bench
