// What a subscriber's leaving costs a sequencer that keeps publishing, by the engine's own clock.
#include "cases.hpp"
#include "harness/settings.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

constexpr std::uint32_t many_keys = 100'000;
constexpr std::uint32_t disconnects = 9;

Figures keep_publishing(Scene& scene) {
  Stage& stage = *scene.stage;
  Fanwire::Sender sender{Fanwire(scene)};
  for (std::uint32_t key = key_count; key < scaled(many_keys); ++key) {
    static_cast<void>(sender.stream().key(key_name(key)));
  }
  const Schedule schedule{stage.begin_leading(), to_ticks(scene.plan.period_ns)};
  std::uint32_t sent = 0;
  for (; !stage.done.raised(); ++sent) {
    spin_until(schedule.due(sent));
    sender.send<small_payload_bytes>(scene.workload.script()[sent]);
  }
  Figures figures = stage.end_leading();
  sender.close();
  check_journal(scene.round.dir(), Workload({}, sent, false));
  return figures;
}

void subscribe_and_leave(const SubscribeOptions& options) {
  // The same for any number of keys, so that the caches cool alike.
  constexpr std::chrono::milliseconds stay{10};
  Subscriber subscriber(stream_name, options, Wait::spin);
  auto leave = std::chrono::steady_clock::time_point::max();
  while (std::chrono::steady_clock::now() < leave) {
    subscriber.poll([](const Message&) {},
                    [&](const Event& event) {
                      ThrowOnLoss()(event);
                      if (event.kind == Event::Kind::caught_up) {
                        leave = std::chrono::steady_clock::now() + stay;
                      }
                    });
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

/// The engine's total time for disconnects, once it has counted that many.
std::uint64_t total_ns_after(std::uint64_t count, const std::filesystem::path& dir) {
  while (true) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const StreamStat stat = read_stat(stream_name, dir);
    const std::uint64_t counted = stat.counters.at("disconnects");
    if (counted > count) throw Error("the engine counted more disconnects than there were");
    if (counted == count) return stat.counters.at("disconnect_ns");
  }
}

Figures come_and_go(const Scene& scene, std::uint32_t keys) {
  SubscribeOptions options{.dir = scene.round.dir()};
  for (std::uint32_t key = 0; key < keys; ++key) options.keys.push_back(key_name(key));
  Samples samples(disconnects);
  scene.stage->begin_following();
  std::uint64_t total_ns = 0;
  for (std::uint32_t count = 1; count <= disconnects; ++count) {
    subscribe_and_leave(options);
    const std::uint64_t before_ns = std::exchange(total_ns, total_ns_after(count, options.dir));
    samples.add(to_ticks(static_cast<double>(total_ns - before_ns)));
  }
  scene.stage->done.raise();
  scene.stage->end_following();
  return samples.percentiles();
}

Figures disconnect_latency(std::uint32_t keys) {
  Scene scene(latency_plan({}, small_payload_bytes));
  scene.round.start("publisher", [&] { return keep_publishing(scene); });
  scene.round.start("subscriber", [&] { return come_and_go(scene, keys); });
  return scene.round.finish();
}

}  // namespace

void add_disconnect_cases(Catalog& catalog) {
  catalog.add("latency/disconnect/fanwire", [] { return disconnect_latency(scaled(many_keys)); });
  catalog.add("latency/disconnect/floor", [] { return disconnect_latency(1); });
}

}  // namespace fanwire::bench
