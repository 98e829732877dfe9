// What an engine with default options takes of memory, processor and disk.
#include <ctime>

#include "cases.hpp"
#include "engine/footprint.hpp"
#include "harness/resident.hpp"
#include "harness/settings.hpp"
#include "scale/usage.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

/// Messages take the keys in turn. Subscribers read nothing until the last is published, so their
/// rings fill, and they catch up from the journal: the most that they can cost.
struct Load {
  std::uint32_t keys = key_count;
  std::uint32_t messages = 0;
  std::uint32_t subscribers = 0;
  std::uint32_t keys_each = 0;

  /// A subscriber wants `keys_each` keys from here on.
  [[nodiscard]] std::uint32_t first_key_of(std::uint32_t subscriber) const {
    return (keys - keys_each) / subscribers * subscriber;
  }
};

Figures host_load(const Load& load, const std::filesystem::path& dir, Stage& stage,
                  const Signal& subscribed) {
  Footprint footprint{.keys = load.keys,
                      .subscribers = load.subscribers,
                      .subscribed_keys = std::uint64_t{load.subscribers} * load.keys_each};
  std::vector<KeyId> ids(load.keys);
  const ResidentPeak peak;
  Engine engine({.dir = dir});
  Stream& stream = engine.open(stream_name);
  footprint.bytes_before = resident_bytes();
  for (std::uint32_t key = 0; key < load.keys; ++key) {
    const std::string name = key_name(key);
    ids[key] = stream.key(name);
    footprint.key_text_bytes += name.size();
  }
  if (load.subscribers > 0) footprint.bytes_before = resident_bytes();
  stage.opened.raise();
  subscribed.wait();
  for (std::uint32_t index = 0; index < load.messages; ++index) {
    publish<small_payload_bytes>(stream, ids[index % load.keys], Stamp{index});
  }
  require_count(stream.last_sequence(), load.messages);
  stage.sent.raise();
  stage.done.wait();
  footprint.bytes = peak.bytes();
  return footprint.figures();
}

void lag_behind_load(const Load& load, const std::filesystem::path& dir, Stage& stage,
                     Signal& subscribed) {
  Digests expected(load.subscribers);
  std::uint64_t wanted = 0;
  for (std::uint32_t subscriber = 0; subscriber < load.subscribers; ++subscriber) {
    const std::uint32_t first_key = load.first_key_of(subscriber);
    for (std::uint32_t index = 0; index < load.messages; ++index) {
      if (index % load.keys - first_key >= load.keys_each) continue;
      expected.add(subscriber, Stamp{index});
      ++wanted;
    }
  }

  Subscribers subscribers(Wait::futex);
  stage.opened.wait();
  subscribers.subscribe(dir, load.subscribers, [&](std::uint32_t subscriber) {
    std::vector<std::string> keys;
    keys.reserve(load.keys_each);
    for (std::uint32_t key = 0; key < load.keys_each; ++key) {
      keys.push_back(key_name(load.first_key_of(subscriber) + key));
    }
    return keys;
  });
  subscribed.raise();
  stage.sent.wait();
  Digests digests(load.subscribers);
  require_count(receive(subscribers, digests.handler(), wanted, stage.sent), wanted);
  digests.require_equal(expected);
  stage.done.raise();
}

Figures memory_under(const Load& load) {
  const Shared<Stage> stage;
  const Shared<Signal> subscribed;
  Round round(sustained_round_limit);
  round.start("engine", [&] { return host_load(load, round.dir(), *stage, *subscribed); });
  round.start("subscribers", [&]() -> Figures {
    lag_behind_load(load, round.dir(), *stage, *subscribed);
    return {};
  });
  return round.finish();
}

/// A daemon with a subscriber and a publisher, both silent after one message.
Figures idle_cpu() {
  const Shared<Stage> stage;
  Round round;
  round.start("engine", [&]() -> Figures {
    Engine engine({.dir = round.dir()});
    engine.open(stream_name, {.accept_publishers = true});
    stage->opened.raise();
    double cores = 0;
    run_side_by_side([&] { run_until(stage->done, engine); },
                     [&] {
                       const std::chrono::duration<double> span =
                           std::chrono::milliseconds(scaled(3000));
                       stage->sent.wait();
                       settle();
                       const std::clock_t before = std::clock();
                       std::this_thread::sleep_for(span);
                       const auto used = static_cast<double>(std::clock() - before);
                       cores = used / CLOCKS_PER_SEC / span.count();
                       stage->done.raise();
                     });
    return {{"cores", cores}};
  });
  round.start_bystander("client", [&] {
    stage->opened.wait();
    Subscriber subscriber(stream_name, {.dir = round.dir()});
    await_caught_up(subscriber, 1);
    Publisher publisher(stream_name, {.dir = round.dir()});
    check(publisher.publish("key", "payload"));
    subscriber.run([&](const Message&) { stage->sent.raise(); });
  });
  return round.finish();
}

Figures disk_of_ten_messages() {
  Round round;
  round.start("engine", [&]() -> Figures {
    const Workload workload({}, 10, false);
    Engine engine({.dir = round.dir()});
    Stream& stream = engine.open(stream_name);
    for (std::uint32_t index = 0; index < workload.messages(); ++index) {
      const Stamp stamp = workload.stamp(index);
      publish<small_payload_bytes>(stream, stream.key(key_name(stamp.key())), stamp);
    }
    engine.close();
    check_journal(round.dir(), workload);
    return {{"bytes", disk_bytes(round.dir())}};
  });
  return round.finish();
}

}  // namespace

void add_footprint_cases(Catalog& catalog) {
  const auto add = [&](const std::string& name, const Load& load) {
    catalog.add("memory/" + name + "/fanwire", [=] { return memory_under(load); });
  };
  add("engine", {.messages = scaled(8'000'000)});
  for (const std::uint32_t count : {100U, 10'000U}) {
    add("subscribers:" + std::to_string(count),
        {.keys = 1, .messages = 4096, .subscribers = scaled(count), .keys_each = 1});
  }
  for (const std::uint32_t count : {150'000U, 1'500'000U}) {
    add("keys:" + std::to_string(count), {.keys = scaled(count), .messages = scaled(count)});
  }
  add("subscribed-keys", {.keys = scaled(150'000),
                          .messages = scaled(300'000),
                          .subscribers = 20,
                          .keys_each = scaled(100'000)});
  add("lagging", {.messages = scaled(16'000'000), .subscribers = 1, .keys_each = key_count / 2});
  catalog.add("cpu/idle/fanwire", idle_cpu);
  catalog.add("disk/ten-messages/fanwire", disk_of_ten_messages);
}

}  // namespace fanwire::bench
