// Latency between two hosts, there and back, so that their clocks need not agree.
#include <fmt/core.h>

#include <future>

#include "base/placement.hpp"
#include "fanwire/connect.hpp"
#include "gateway/gateway.hpp"
#include "latency/traffic.hpp"
#include "output.hpp"

namespace fanwire::cli::latency {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view outward = "ping";
constexpr std::string_view homeward = "pong";

port::Endpoint after(port::Endpoint link) {
  return {link.address, static_cast<std::uint16_t>(link.port + 1)};
}

/// True once in each period.
class Every {
 public:
  explicit Every(std::chrono::nanoseconds period) : period_(ticks_in(period)) {}

  bool due() noexcept {
    if (ticks() < next_) return false;
    postpone();
    return true;
  }
  void postpone() noexcept { next_ = ticks() + period_; }

 private:
  Ticks period_;
  Ticks next_ = 0;
};

/// A host's end: it serves one stream, and subscribes to its peer's. One thread does both.
struct Station {
  Station(const std::filesystem::path& dir, unsigned cpu, const LinkEnd& end, std::string_view name)
      : network(open_network(end.network, cpu)),
        link(network->open_sender({.local = end.listen, .bulk = true})),
        bare(network->open_sender({.local = after(end.listen), .bulk = true})),
        peer(connect({port::to_string(end.peer)},
                     {.secret_file = end.secret_file, .keep_trying = true, .network = network})),
        engine({.dir = dir, .cpu = cpu, .log = report}),
        stream(engine.open(name, room_for(prepared_bytes))),
        gateway(*link, {.dir = dir,
                        .secret_file = end.secret_file,
                        .open = end.open,
                        .idle = Idle::spin,
                        .log = report,
                        .place_thread = [cpu] { base::keep_thread_off(cpu); }}) {
    network->keep_route(end.peer.address);
    gateway.add(stream);
  }

  static std::shared_ptr<port::Network> open_network(port::NetworkOptions options, unsigned cpu) {
    options.polling_cpu = cpu;
    options.log = report;
    return port::open_network(options);
  }

  static constexpr double prepared_bytes = 64 << 20;

  std::shared_ptr<port::Network> network;
  std::unique_ptr<port::Port> link;
  std::unique_ptr<port::Port> bare;  ///< For the floor.
  std::shared_ptr<Remote> peer;
  Engine engine;
  Stream& stream;
  gateway::Gateway gateway;
};

class LinkRig final : public Rig {
 public:
  LinkRig(const std::filesystem::path& dir, unsigned cpu, const LinkEnd& end)
      : end_(end), station_(dir, cpu, end, outward) {
    // With no echo, the link can say why, and the floor cannot.
    static_cast<void>(run({1, payload_bytes_min, 1, false, 0s}));
  }

  Histogram floor(std::chrono::nanoseconds duration) override {
    return on_own_thread([&] {
      station_.engine.pin();
      return reflects_ ? time_bare_datagrams(duration) : Histogram();
    });
  }

  std::optional<Histogram> run(const Load& load) override {
    return on_own_thread([&]() -> std::optional<Histogram> {
      Timetable timetable(load.rate, load.duration);
      Sender sender(station_.stream, load, timetable, ++run_);
      Receivers receivers(load, timetable, run_, Wait::spin);
      for (std::uint32_t subscriber = 0; subscriber < load.subscribers; ++subscriber) {
        receivers.subscribe(subscriber, homeward, {.remote = station_.peer});
      }
      station_.engine.pin();
      meet(sender, receivers);
      timetable.start();
      while (!receivers.has_all()) {
        sender.poll();
        station_.gateway.poll();
        receivers.poll();
        throw_if_stopped();
        if (!receivers.overwhelmed()) continue;
        if (!receivers.trouble().empty()) throw Error("the echo is lost: " + receivers.trouble());
        return std::nullopt;
      }
      return receivers.histogram();
    });
  }

 private:
  /// So that the caller stays unpinned, for later threads to inherit.
  template <class Work>
  static std::invoke_result_t<Work> on_own_thread(Work work) {
    return std::async(std::launch::async, work).get();
  }

  /// Returns once messages go all the way round, and an earlier run's have drained.
  void meet(Sender& sender, Receivers& receivers) {
    const Ticks deadline = ticks() + ticks_in(end_.patience);
    for (Every greeting(10ms); !receivers.all_greeted() || !receivers.all_live();) {
      if (greeting.due()) sender.greet();
      station_.gateway.poll();
      receivers.poll();
      throw_if_stopped();
      if (ticks() < deadline) continue;
      const std::string peer = port::to_string(end_.peer);
      throw Error(receivers.all_live()
                      ? fmt::format("the echo at {} sends nothing back: its --connect must name "
                                    "this host's --listen",
                                    peer)
                      : fmt::format("no `fanwire latency --echo` serves at {}: {}", peer,
                                    receivers.trouble().empty() ? "silence" : receivers.trouble()));
    }
  }

  /// Datagrams that are lost are left out, as nothing repairs them.
  Histogram time_bare_datagrams(std::chrono::nanoseconds duration) {
    constexpr std::uint64_t rate = 10'000;
    Timetable timetable(rate, duration);
    Histogram histogram;
    ++run_;
    const auto send = [&](std::uint32_t index) {
      const Stamp stamp{run_, index, 0};
      const port::Outgoing datagram{std::as_bytes(std::span(&stamp, 1)), after(end_.peer)};
      return station_.bare->send({&datagram, 1}) == 1;
    };
    const auto receive = [&](auto take) {
      throw_if_stopped();
      for (const port::Datagram& datagram : station_.bare->receive()) {
        Stamp stamp{};
        if (datagram.payload.size() != sizeof stamp) continue;
        std::memcpy(&stamp, datagram.payload.data(), sizeof stamp);
        if (stamp.run == run_) take(stamp.index);
      }
    };

    reflects_ = false;
    Every greeting(1ms);
    for (const Ticks deadline = ticks() + ticks_in(2s); !reflects_ && ticks() < deadline;) {
      if (greeting.due()) send(Stamp::greeting);
      receive([&](std::uint32_t) { reflects_ = true; });
    }
    if (!reflects_) {
      report(fmt::format("no floor, since {} does not answer", port::to_string(after(end_.peer))));
      return histogram;
    }

    timetable.start();
    const Ticks deadline = timetable.due(timetable.messages()) + ticks_in(1s);
    for (std::uint32_t sent = 0, back = 0; back < timetable.messages() && ticks() < deadline;) {
      if (sent < timetable.messages() && ticks() >= timetable.due(sent) && send(sent)) ++sent;
      receive([&](std::uint32_t index) {
        if (index >= sent) return;
        timetable.time(index, histogram);
        ++back;
      });
    }
    return histogram;
  }

  LinkEnd end_;
  Station station_;
  std::uint32_t run_ = static_cast<std::uint32_t>(ticks());
  bool reflects_ = true;
};

/// Sends the peer's bare datagrams back, and does nothing else for as long as they keep coming.
void reflect(port::Port& bare, port::Endpoint peer) {
  const Ticks linger = ticks_in(3ms);
  Ticks until = 0;
  do {
    for (const port::Datagram& datagram : bare.receive()) {
      if (datagram.source != peer) continue;
      const port::Outgoing back{datagram.payload, peer, datagram.destination.address};
      bare.send({&back, 1});
      until = ticks() + linger;
    }
  } while (ticks() < until && !stop_requested());
}

}  // namespace

std::unique_ptr<Rig> make_link_rig(const std::filesystem::path& dir, unsigned cpu,
                                   const LinkEnd& end) {
  return std::make_unique<LinkRig>(dir, cpu, end);
}

void echo(const std::filesystem::path& dir, unsigned cpu, const LinkEnd& end) {
  Station station(dir, cpu, end, homeward);
  Poller poller(Wait::spin);
  station.engine.pin();
  report(fmt::format("echoing {} at {}, on CPU {}", port::to_string(end.peer),
                     port::to_string(end.listen), cpu));
  std::string said;
  const auto on_message = [&](const Message& message) {
    check(station.stream.publish(message.key(), message.payload));
  };
  const auto on_event = [&](const Event& event) {
    if (event.kind != Event::Kind::failed || event.refused) return;
    if (std::exchange(said, event.reason) != event.reason) report(event.reason);
  };
  Every retry(100ms);
  Every lull(1ms);
  while (!stop_requested()) {
    // Each caller has a new stream, which ends the subscription to the one before.
    if (poller.done() && retry.due()) poller.subscribe(outward, {.remote = station.peer});
    const bool busy = poller.poll(on_message, on_event) != 0;
    station.gateway.poll();
    if (busy) lull.postpone();
    if (lull.due()) reflect(*station.bare, after(end.peer));
  }
}

}  // namespace fanwire::cli::latency
