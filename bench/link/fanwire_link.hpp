// fanwire between two hosts, with one thread on each.
#pragma once

#include <fstream>

#include "fanwire/connect.hpp"
#include "gateway/gateway.hpp"
#include "harness/settings.hpp"
#include "link/end.hpp"
#include "link/secret.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {

/// What both sides know of a round.
struct Link {
  explicit Link(const Scene& round_scene) : scene(round_scene), veth(scene.plan.path) {
    if (!scene.plan.path.encrypted) return;
    secret_file = scene.round.dir() / "secret";
    std::ofstream(secret_file) << link::new_secret_text();
  }

  [[nodiscard]] std::shared_ptr<port::Network> open(const VethEnd& end) const {
    return open_end(veth, end, scene.plan.path);
  }

  const Scene& scene;
  Veth veth;
  std::filesystem::path secret_file;
  Shared<Signal> subscribed;
};

/// An engine and its gateway, which the publishing thread polls.
class Origin {
 public:
  Origin(const Link& link, const VethEnd& end, port::Network& network)
      : cpu_(&end == &near_end ? cpus().publisher : cpus().subscriber),
        engine_({.dir = link.scene.round.dir() / end.interface, .cpu = cpu_}),
        stream_(engine_.open(stream_name, stream_options(link.scene.plan))),
        ids_(define_keys(stream_)),
        port_(network.open_sender({.local = listener_at(end), .bulk = true})),
        gateway_(*port_, {.dir = engine_.dir(),
                          .secret_file = link.secret_file,
                          .open = link.secret_file.empty(),
                          .idle = Idle::spin}) {
    gateway_.add(stream_);
  }

  template <std::size_t Size>
  void send(Stamp stamp) {
    publish<Size>(stream_, ids_[stamp.key()], stamp);
  }
  template <std::size_t Size>
  void send_burst(Script script, std::uint32_t first) {
    publish_burst<Size>(stream_, ids_.data(), script, first);
  }
  void forward(Bytes payload) {
    check(stream_.publish(ids_[Stamp{load_word(payload.data())}.key()], payload));
  }
  [[gnu::noinline]] std::size_t poll() { return gateway_.poll(); }

  [[nodiscard]] Figures figures() const {
    const StreamStat stat = read_stat(stream_name, engine_.dir());
    const auto total = [&](const char* name) {
      return static_cast<double>(stat.counters.at(name));
    };
    return {{"datagrams", total("link_datagrams")}, {"repairs", total("link_repairs")}};
  }

 private:
  unsigned cpu_;
  Engine engine_;
  Stream& stream_;
  std::vector<KeyId> ids_;
  std::unique_ptr<port::Port> port_;
  gateway::Gateway gateway_;
};

/// The scene's audience, subscribed to the stream at `end`.
class RemoteAudience : public Subscribers {
 public:
  /// It calls `upkeep` until they are live.
  RemoteAudience(
      const Link& link, const VethEnd& end, std::shared_ptr<port::Network> network,
      const std::function<void()>& upkeep = [] {})
      : Subscribers(Wait::spin) {
    const auto remote = connect(
        {to_string(listener_at(end))},
        {.secret_file = link.secret_file, .keep_trying = true, .network = std::move(network)});
    subscribe(link.scene, key_name, {remote, upkeep});
  }

  void upkeep() {
    poll([](std::uint64_t, Bytes) { throw Error("a message came out of turn"); });
  }
  using Part::figures;
};

struct FanwireLink : Link {
  using Link::Link;

  class Sender {
   public:
    explicit Sender(const FanwireLink& system)
        : network_(system.open(near_end)),
          origin_(system, near_end, *network_),
          // About what fills the kernel's largest buffer, or some datagrams for each who is keyed.
          messages_per_poll_(system.scene.plan.audience.keyed ? 16'384 : 2048) {
      system.scene.stage->opened.raise();
    }

    template <std::size_t Size>
    void send(Stamp stamp) {
      origin_.send<Size>(stamp);
      origin_.poll();
    }
    template <std::size_t Size>
    void send_burst(Script script, std::uint32_t first) {
      origin_.send_burst<Size>(script, first);
      if ((first + burst_messages) % messages_per_poll_ == 0) upkeep();
    }
    void upkeep() {
      while (origin_.poll() != 0) {
      }
    }
    void carry() { origin_.poll(); }
    [[nodiscard]] Figures figures() const { return origin_.figures(); }

   private:
    std::shared_ptr<port::Network> network_;
    Origin origin_;
    std::uint32_t messages_per_poll_;
  };

  struct Receiver : RemoteAudience {
    explicit Receiver(const FanwireLink& system)
        : RemoteAudience(system, near_end, opened(system)) {}

    static std::shared_ptr<port::Network> opened(const FanwireLink& system) {
      auto network = system.open(far_end);
      system.scene.stage->opened.wait();
      return network;
    }
  };

  /// One end of a round trip: it serves a stream of its own, and subscribes to the other's.
  class Duplex {
   public:
    Duplex(const FanwireLink& system, const VethEnd& own, const VethEnd& other)
        : network_(system.open(own)),
          origin_(system, own, *network_),
          audience_(system, other, network_, [this] { origin_.poll(); }) {}

    template <std::size_t Size>
    void send(Stamp stamp) {
      origin_.send<Size>(stamp);
    }
    template <class Handler>
    std::size_t poll(Handler handler) {
      origin_.poll();
      return audience_.poll(handler);
    }
    void serve(const Signal& stop) {
      while (!stop.raised())
        poll([this](std::uint64_t, Bytes payload) { origin_.forward(payload); });
    }
    void upkeep() {
      origin_.poll();
      audience_.upkeep();
    }

   private:
    std::shared_ptr<port::Network> network_;
    Origin origin_;
    RemoteAudience audience_;
  };

  struct Echo : Duplex {
    explicit Echo(const FanwireLink& system) : Duplex(system, near_end, far_end) {}
  };
  struct Caller : Duplex {
    explicit Caller(const FanwireLink& system) : Duplex(system, far_end, near_end) {}
  };
};

}  // namespace fanwire::bench
