// A stream with as many keys as an options feed has.
#include "harness/resident.hpp"
#include "scale/scale.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {
namespace {

constexpr std::uint32_t messages_per_key = 4;

std::vector<std::string> names_of(const History& history) {
  std::vector<std::string> names;
  names.reserve(history.keys);
  for (std::uint32_t key = 0; key < history.keys; ++key) names.push_back(key_name(key));
  return names;
}

/// Times a new subscriber's whole answer to the query, and checks it.
double answer_ns(const Query& query, const std::filesystem::path& dir) {
  Answer answer(query);
  NewSubscriber(dir).read(query, answer);
  return to_ns(answer.checked_span());
}

Figures host_keys(const History& history, const std::filesystem::path& dir, Stage& stage,
                  const Signal& subscribed) {
  const std::vector<std::string> names = names_of(history);
  const auto bytes_before = static_cast<double>(resident_bytes());
  Figures figures;
  Engine engine({.dir = dir});
  Stream& stream = engine.open(stream_name);
  double& pause_ns = figures["pause_ns"];
  figures["define_ns"] = ns_of([&] {
    for (const std::string& name : names) {
      pause_ns = std::max(pause_ns, ns_of([&] { static_cast<void>(stream.key(name)); }));
    }
  });
  stage.opened.raise();
  subscribed.wait();
  figures["publish_ns"] = ns_of([&] {
    for (std::uint32_t index = 0; index < history.messages;) {
      Batch batch = stream.batch();
      do {
        publish<small_payload_bytes>(batch, key_name(history.key_of(index)), history.stamp(index));
        ++index;
      } while (index % burst_messages != 0 && index < history.messages);
    }
  });
  stage.sent.raise();
  stage.done.wait();
  figures["bytes"] = static_cast<double>(resident_bytes()) - bytes_before;
  engine.close();
  figures["files_ns"] = answer_ns(queries_of(history, Query::Kind::key).front(), dir);
  figures["start_ns"] =
      ns_of([&] { require_count(engine.open(stream_name).last_sequence(), history.messages); });
  return figures;
}

/// One subscription names every key, and another covers them with a prefix.
Figures read_keys(const History& history, const std::filesystem::path& dir, Stage& stage,
                  Signal& subscribed) {
  const SubscribeOptions by_name{.keys = names_of(history), .dir = dir};
  const Query snapshot = queries_of(history, Query::Kind::snapshot).front();
  Digests expected(2);
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    for (const std::uint32_t subscriber : {0U, 1U}) expected.add(subscriber, history.stamp(index));
  }
  Figures figures;
  Poller poller;
  const auto subscribe_ns = [&](const SubscribeOptions& options) {
    return ns_of([&] {
      poller.subscribe(stream_name, options);
      await_caught_up(poller, 1);
    });
  };
  stage.opened.wait();
  figures["subscribe_ns"] = subscribe_ns(by_name);
  figures["prefix_ns"] = subscribe_ns({.prefixes = {"K"}, .tag = 1, .dir = dir});
  subscribed.raise();
  Digests digests(2);
  figures["deliver_ns"] = ns_of([&] {
    for (std::uint64_t left = std::uint64_t{2} * history.messages; left > 0 && poller.wait();) {
      poller.poll([&](const Message& message) {
        digests.handler()(message.tag, message.payload);
        --left;
      });
    }
  });
  digests.require_equal(expected);
  stage.sent.wait();
  figures["snapshot_ns"] = answer_ns(snapshot, dir);
  stage.done.raise();
  return figures;
}

Figures run_keys(std::uint32_t keys) {
  const History history{scaled(keys) * messages_per_key, scaled(keys)};
  const Shared<Stage> stage;
  const Shared<Signal> subscribed;
  Round round(sustained_round_limit);
  round.start("engine", [&] { return host_keys(history, round.dir(), *stage, *subscribed); });
  round.start("subscriber", [&] { return read_keys(history, round.dir(), *stage, *subscribed); });
  return round.finish();
}

}  // namespace

void add_key_cases(Catalog& catalog) { add_sizes(catalog, "keys", {150'000, 1'500'000}, run_keys); }

}  // namespace fanwire::bench
