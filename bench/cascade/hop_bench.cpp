// The link's round trip with a relay as its far side: the caller's own stream comes back to it.
// That is one direct hop and one relay hop, where latency/link-socket is two direct ones.
#include "cases.hpp"
#include "link/fanwire_link.hpp"
#include "relay/relay.hpp"

namespace fanwire::bench {
namespace {

/// Ends Engine::run.
class Stopper final : public Input {
 public:
  Stopper(Engine& engine, const Signal& stop) : engine_(engine), stop_(stop) {}

  std::size_t poll() override {
    if (stop_.raised()) engine_.stop();
    return 0;
  }
  Wakeup wakeup() override { return {}; }

 private:
  Engine& engine_;
  const Signal& stop_;
};

struct ThroughRelay : FanwireLink {
  using FanwireLink::FanwireLink;

  /// As `fanwire relay --cpu N` puts them together.
  class Echo {
   public:
    explicit Echo(const ThroughRelay& system)
        : network_(system.open(near_end)),
          engine_({.dir = system.scene.round.dir() / near_end.interface, .cpu = cpus().publisher}),
          down_(network_->open_sender({.local = listener_at(near_end), .bulk = true})),
          up_(network_->open_sender({.bulk = true})),
          gateway_(*down_, {.dir = engine_.dir(), .open = true, .idle = Idle::spin}),
          relay_(engine_, *up_,
                 {.stream = std::string(stream_name),
                  .upstreams = {listener_at(far_end)},
                  .from = Position::now(),
                  .journal = stream_options(system.scene.plan),
                  .gateway = &gateway_,
                  .log = [](std::string_view) {}}) {}

    void serve(const Signal& stop) {
      Stopper stopper(engine_, stop);
      engine_.run(std::array<Input*, 3>{&stopper, &gateway_, &relay_});
    }
    void upkeep() {
      relay_.poll();
      gateway_.poll();
    }

   private:
    std::shared_ptr<port::Network> network_;
    Engine engine_;
    std::unique_ptr<port::Port> down_;
    std::unique_ptr<port::Port> up_;
    gateway::Gateway gateway_;
    relay::Relay relay_;
  };
};

}  // namespace

void add_relay_hop_cases(Catalog& catalog) {
  catalog.add("latency/relay-socket/fanwire", round_trip<ThroughRelay>, link_latency_plan({}));
  catalog.add("latency/relay-socket/direct", round_trip<FanwireLink>, link_latency_plan({}));
  catalog.add("latency/relay-xdp/fanwire", round_trip<ThroughRelay>,
              link_latency_plan({.xdp = true}));
  catalog.add("latency/relay-xdp/direct", round_trip<FanwireLink>,
              link_latency_plan({.xdp = true}));
}

}  // namespace fanwire::bench
