// Thousands of keyed subscribers: coming, reading, overflowing together, idling and leaving.
#include "harness/resident.hpp"
#include "harness/settings.hpp"
#include "scale/scale.hpp"
#include "scale/usage.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

/// A workload's subscribers, so many to each poller, and so to each connection.
class Crowd {
 public:
  Crowd(const Workload& workload, std::uint32_t per_poller, const std::filesystem::path& dir)
      : digests_(workload.audience().subscribers), left_(workload.deliveries()) {
    const std::uint32_t count = workload.audience().subscribers;
    for (std::uint32_t first = 0; first < count; first += per_poller) {
      Poller& poller = pollers_.emplace_back(Wait::spin);
      const std::uint32_t end = std::min(first + per_poller, count);
      for (std::uint32_t subscriber = first; subscriber < end; ++subscriber) {
        SubscribeOptions options{.tag = subscriber, .dir = dir};
        std::ranges::transform(workload.keys_of(subscriber), std::back_inserter(options.keys),
                               key_name);
        poller.subscribe(stream_name, options);
      }
    }
    for (std::uint32_t first = 0; first < count; first += per_poller) {
      await_caught_up(pollers_[first / per_poller], std::min(per_poller, count - first));
    }
  }

  void read_all() {
    while (left_ > 0) {
      for (Poller& poller : pollers_) {
        poller.poll([this, handler = digests_.handler()](const Message& message) {
          handler(message.tag, message.payload);
          --left_;
        });
      }
    }
  }
  [[nodiscard]] const Digests& digests() const noexcept { return digests_; }

 private:
  std::vector<Poller> pollers_;
  Digests digests_;
  std::uint64_t left_;
};

struct Load {
  std::uint32_t subscribers;
  std::uint32_t messages;
  std::uint32_t per_poller;
  bool overflows;  ///< Nothing is read until the last message is published.
};

Figures host_crowd(const Workload& workload, const std::filesystem::path& dir, Stage& stage,
                   const Signal& subscribed) {
  Engine engine(pinned_engine(dir));
  Stream& stream = engine.open(stream_name, stream_options({.messages = workload.messages()}));
  const std::vector<KeyId> ids = define_keys(stream);
  engine.pin();
  stage.opened.raise();
  subscribed.wait();
  Figures figures{{"descriptors", descriptor_count()}};
  figures["publish_ns"] = ns_of([&] {
    for (std::uint32_t first = 0; first < workload.messages(); first += burst_messages) {
      publish_burst<small_payload_bytes>(stream, ids.data(), workload.script(), first);
    }
  });
  stage.sent.raise();
  stage.received.wait();
  figures["bytes"] = static_cast<double>(resident_bytes());
  const auto stat = [&] { return read_stat(stream_name, dir, Pins::skip); };
  figures["rings_filled"] = static_cast<double>(stat().counters.at("rings_filled"));
  figures["leave_ns"] = ns_of([&] {
    stage.done.raise();
    while (descriptor_count() >= figures["descriptors"] || !stat().subscribers.empty()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
  return figures;
}

Figures run_crowd(const Load& load) {
  raise_descriptor_limit();
  const Workload workload({scaled(load.subscribers), true}, whole_bursts(load.messages), false);
  const Digests expected(workload);
  const Shared<Stage> stage;
  const Shared<Signal> subscribed;
  Round round(sustained_round_limit);
  round.start("engine", [&] { return host_crowd(workload, round.dir(), *stage, *subscribed); });
  round.start("subscribers", [&] {
    stage->opened.wait();
    Figures figures{{"deliveries", static_cast<double>(workload.deliveries())}};
    std::optional<Crowd> crowd;
    figures["connect_ns"] = ns_of([&] { crowd.emplace(workload, load.per_poller, round.dir()); });
    figures["client_bytes"] = held_bytes(getpid());
    subscribed->raise();
    if (load.overflows) stage->sent.wait();
    figures["read_ns"] = ns_of([&] { crowd->read_all(); });
    crowd->digests().require_equal(expected);
    stage->received.raise();
    stage->done.wait();
    return figures;
  });
  return round.finish();
}

/// A message's way to one subscription, in a poller whose others have a limit to their lag, and
/// quiet keys. The publisher and the poller share a thread.
Figures beside_gated(std::uint32_t count) {
  Round round;
  round.start("engine", [&] {
    const Workload workload({}, scaled(20'000), false);
    Engine engine({.dir = round.dir()});
    Stream& stream = engine.open(stream_name);
    Poller poller(Wait::spin);
    for (std::uint32_t key = 0; key <= scaled(count); ++key) {
      poller.subscribe(stream_name,
                       {.keys = {key_name(key)}, .on_lag = OnLag::conflate, .dir = round.dir()});
    }
    await_caught_up(poller, scaled(count) + 1);
    const KeyId busy = stream.key(key_name(0));
    settle();
    Samples samples(workload.messages());
    Digests digests(1);
    for (std::uint32_t index = 0; index < workload.messages(); ++index) {
      const Ticks start = ticks();
      publish<small_payload_bytes>(stream, busy, workload.stamp(index));
      while (poller.poll([&](const Message& message) { digests.handler()(0, message.payload); }) ==
             0) {
      }
      samples.add(ticks_after_loads() - start);
    }
    digests.require_equal(Digests(workload));
    return samples.percentiles();
  });
  return round.finish();
}

}  // namespace

void add_subscriber_cases(Catalog& catalog) {
  add_sizes(catalog, "subscribers", {1000, 10'000}, [](std::uint32_t count) {
    return run_crowd({count, 100'000, 2, false});
  });
  add_sizes(catalog, "overflow", {100, 1000}, [](std::uint32_t count) {
    return run_crowd({count, 8'000'000, count, true});
  });
  add_sizes(catalog, "gated", {100, 1000}, beside_gated);
}

}  // namespace fanwire::bench
