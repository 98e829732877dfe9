// The link's latency, rate and memory.
#include "cases.hpp"
#include "engine/footprint.hpp"
#include "harness/resident.hpp"
#include "link/fanwire_link.hpp"

namespace fanwire::bench {
namespace {

/// The peak memory of an engine whose gateway has a thread of its own.
Figures serve_crowd(const Link& link) {
  const Plan& plan = link.scene.plan;
  Stage& stage = *link.scene.stage;
  const auto network = link.open(near_end);
  Engine engine({.dir = link.scene.round.dir()});
  Stream& stream = engine.open(stream_name);
  const std::vector<KeyId> ids = define_keys(stream);
  const auto port = network->open_sender({.local = listener_at(near_end), .bulk = true});
  gateway::Gateway gateway(*port, {.dir = engine.dir(), .secret_file = link.secret_file});
  gateway.add(stream);
  gateway.start();

  const std::uint32_t subscribers = plan.audience.subscribers;
  Footprint footprint{.bytes_before = resident_bytes(),
                      .keys = key_count,
                      .subscribers = subscribers,
                      .subscribed_keys = std::uint64_t{subscribers} * keys_per_subscriber};
  stage.opened.raise();
  link.subscribed->wait();
  const ResidentPeak peak;
  for (std::uint32_t first = 0; first < plan.messages; first += burst_messages) {
    publish_burst<small_payload_bytes>(stream, ids.data(), link.scene.workload.script(), first);
  }
  stage.sent.raise();
  stage.received.wait();
  require_count(gateway.load(stream_name).subscribers, subscribers);
  footprint.bytes = peak.bytes();
  stage.done.raise();
  Figures figures = footprint.figures();
  figures["connections"] =
      static_cast<double>(read_stat(stream_name, engine.dir()).counters.at("link_admitted"));
  return figures;
}

Figures memory_of_crowd(const Plan& plan) {
  Scene scene(plan);
  const FanwireLink link(scene);
  Stage& stage = *scene.stage;
  scene.round.start("engine", [&] { return serve_crowd(link); });
  scene.round.start("subscribers", [&]() -> Figures {
    FanwireLink::Receiver receiver(link);
    link.subscribed->raise();
    Digests digests(plan.audience.subscribers);
    const std::uint64_t wanted = scene.workload.deliveries();
    require_count(receive(receiver, digests.handler(), wanted, stage.sent), wanted);
    stage.received.raise();
    stage.done.wait();
    digests.require_equal(Digests(scene.workload));
    return {};
  });
  return scene.round.finish();
}

}  // namespace

void add_link_cases(Catalog& catalog) {
  const auto add_rate = [&](const std::string& name, Audience audience, const Path& path) {
    catalog.add("rate/" + name, one_way<FanwireLink>,
                link_rate_plan(audience, path, path.split || path.xdp ? 1U << 21 : 1U << 22));
  };
  for (const bool encrypted : {false, true}) {
    const std::string system = encrypted ? "/fanwire-encrypted" : "/fanwire";
    catalog.add("latency/link-socket" + system, round_trip<FanwireLink>,
                link_latency_plan({.encrypted = encrypted}));
    catalog.add("latency/link-xdp" + system, round_trip<FanwireLink>,
                link_latency_plan({.xdp = true, .encrypted = encrypted}));
    add_rate("link" + system, {}, {.encrypted = encrypted});
    add_rate("link-keyed:64" + system, {64, true}, {.encrypted = encrypted});
  }
  add_rate("link/fanwire-xdp", {}, {.xdp = true});
  add_rate("link/fanwire-split", {}, {.split = true});
  add_rate("link-loss/fanwire", {}, {.lossy = true});
  add_rate("link-loss/floor", {}, {});
  add_rate("link-loss/fanwire-split", {}, {.lossy = true, .split = true});
  add_rate("link-loss/floor-split", {}, {.split = true});
  catalog.add("memory/link:2000/fanwire", memory_of_crowd,
              link_rate_plan({scaled(2000), true}, {.encrypted = true}, 1U << 19));
}

}  // namespace fanwire::bench
