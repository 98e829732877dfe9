// Short rounds of local delivery.
#include <csignal>

#include "cases.hpp"
#include "systems/bare_ring.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

/// fanwire, with one more subscriber whose process is stopped before the round.
struct FanwireWithStalled : Fanwire {
  explicit FanwireWithStalled(Scene& round_scene) : Fanwire(round_scene) {
    scene.round.start_bystander("stalled subscriber", [&] {
      scene.stage->opened.wait();
      Subscriber stalled(stream_name, {.dir = scene.round.dir()}, Wait::spin);
      await_caught_up(stalled, 1);
      subscribed->raise();
      checked(raise(SIGSTOP), "stop the subscriber");
    });
  }

  struct Receiver : Fanwire::Receiver {
    explicit Receiver(const FanwireWithStalled& system) : Fanwire::Receiver(system) {
      system.subscribed->wait();
    }
  };

  Shared<Signal> subscribed;
};

Plan fanwire_rate_plan(Audience audience, std::size_t payload_bytes) {
  return rate_plan(audience, payload_bytes, audience.keyed ? 1 : audience.subscribers);
}

}  // namespace

void add_delivery_cases(Catalog& catalog) {
  for (const std::size_t bytes : payload_sizes) {
    for (const Audience audience : latency_audiences) {
      catalog.add_fan_out("fanwire", one_way<Fanwire>, latency_plan(audience, bytes));
    }
    for (const Audience audience : rate_audiences) {
      catalog.add_fan_out("fanwire", one_way<Fanwire>, fanwire_rate_plan(audience, bytes));
    }
    catalog.add_fan_out("floor", one_way<BareRing>, latency_plan({}, bytes));
    catalog.add("latency/daemon/fanwire", round_trip<Fanwire>, latency_plan({}, bytes));
    catalog.add("latency/wake/fanwire", one_way<Fanwire>, wake_plan(bytes));
    catalog.add("latency/wake/floor", one_way<BareRing>, wake_plan(bytes));
    catalog.add("rate/stalled/fanwire", one_way<FanwireWithStalled>, fanwire_rate_plan({8}, bytes));
    catalog.add("rate/stalled/floor", one_way<Fanwire>, fanwire_rate_plan({8}, bytes));
  }
}

}  // namespace fanwire::bench
