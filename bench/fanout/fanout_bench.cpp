// The sequencer's own time for a burst as keyed subscribers grow, with workers and without.
#include "cases.hpp"
#include "fanout/hot_path.hpp"
#include "harness/settings.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

/// Long enough for one core to fan a burst out to the largest audience, and to read it too.
constexpr double burst_period_ns = 1'000'000;
constexpr std::uint32_t bursts = 512;

struct Crew {
  unsigned workers;
  bool pinned;
};

/// They nap between looks. Sleeping would cost a sequencer without workers a wake for each burst,
/// and spinning would starve a worker, which shares their core.
struct Napping : Fanwire {
  using Fanwire::Fanwire;

  struct Receiver : Fanwire::Receiver {
    using Fanwire::Receiver::Receiver;
    static void wait() { std::this_thread::sleep_for(std::chrono::microseconds(500)); }
  };
};

Figures time_bursts(const Scene& scene, Crew crew) {
  Stage& stage = *scene.stage;
  EngineOptions placed = pinned_engine(scene.round.dir());
  if (crew.pinned) placed.worker_cpus = {cpus().subscriber};
  StreamOptions options = stream_options(scene.plan);
  options.workers = crew.workers;
  Engine engine(placed);
  Stream& stream = engine.open(stream_name, options);
  const std::vector<KeyId> ids = define_keys(stream);
  engine.pin();
  stage.opened.raise();

  Samples samples(scene.plan.messages / burst_messages);
  const Schedule schedule{stage.begin_leading(), to_ticks(burst_period_ns)};
  for (std::uint32_t first = 0; first < scene.plan.messages; first += burst_messages) {
    spin_until(schedule.due(first / burst_messages));
    const Ticks start = ticks_after_loads();
    publish_burst<small_payload_bytes>(stream, ids.data(), scene.workload.script(), first);
    _mm_mfence();  // Its stores count, wherever their lines are.
    samples.add(ticks_after_loads() - start);
  }
  stage.sent.raise();
  stage.received.wait();
  Figures figures = samples.percentiles();
  figures.merge(stage.end_leading());
  stage.done.wait();
  return figures;
}

Figures sequencer_time(std::uint32_t subscribers, Crew crew) {
  Scene scene({.audience = {std::max(scaled(subscribers), 10U), true},
               .messages = whole_bursts(std::uint64_t{bursts} * burst_messages)});
  scene.round.start("publisher", [&] { return time_bursts(scene, crew); });
  scene.round.start("subscriber", [&] {
    Napping system(scene);
    return Figures{{"fallbacks", play_subscriber(system, scene).at("fallbacks")}};
  });
  return scene.round.finish();
}

}  // namespace

void add_fanout_cases(Catalog& catalog) {
  constexpr std::uint32_t fewest = 10;
  constexpr std::uint32_t most = 10'000;
  constexpr Crew spinning{1, true};
  for (std::uint32_t subscribers = fewest; subscribers <= most; subscribers *= 10) {
    const auto add = [&](const char* system, std::uint32_t count, Crew crew) {
      catalog.add("sequencer/keyed:" + std::to_string(subscribers) + "/" + system,
                  [=] { return sequencer_time(count, crew); });
    };
    add("fanwire", subscribers, spinning);
    add("fanwire-adaptive", subscribers, {1, false});
    add("no-workers", subscribers, {0, false});
    if (subscribers == most) add("floor", fewest, spinning);
  }
  add_hot_path_cases(catalog);
}

}  // namespace fanwire::bench
