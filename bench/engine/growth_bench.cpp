// What a journal's size does to start-up, to seeks and to the indexes' share of the disk.
#include "cases.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {
namespace {

/// A tenth of a second's worth in the latency cases, and too few to change the journal's size.
constexpr std::uint32_t tail_messages = 10'000;

/// Adds a tail, and leaves the journal as a kill does.
void publish_and_die(History& history, const std::filesystem::path& dir) {
  history.messages += tail_messages;
  const Shared<Signal> published;
  Round round;
  // The signal that ends a bystander finds no handler here, so no more of the engine runs.
  round.start_bystander("engine", [&] {
    Engine engine({.dir = dir});
    publish_history(history, engine.open(stream_name));
    published->raise();
    pause();
  });
  round.start("witness", [&]() -> Figures {
    published->wait();
    return {};
  });
  static_cast<void>(round.finish());
}

void check_tail(const History& history, const std::filesystem::path& dir) {
  const std::uint32_t first = history.messages - std::min(history.messages, tail_messages);
  Digests expected(1);
  for (std::uint32_t index = first; index < history.messages; ++index) {
    expected.add(0, history.stamp(index));
  }
  Digests digests(1);
  require_count(read_journal(dir, digests, Position::sequence(first + 1)),
                history.messages - first);
  digests.require_equal(expected);
}

/// Times Engine::open in a new process, which then closes the journal cleanly.
double start_ns(const History& history, const std::filesystem::path& dir) {
  Round round(sustained_round_limit);
  round.start("engine", [&]() -> Figures {
    Engine engine({.dir = dir});
    const Ticks start = ticks();
    const Stream& stream = engine.open(stream_name);
    const Ticks end = ticks_after_loads();
    require_count(stream.last_sequence(), history.messages);
    check_tail(history, dir);
    engine.close();
    return {{"ns", to_ns(end - start)}};
  });
  return round.finish().at("ns");
}

/// `held` is the store's history with the tails that kills have added.
Figures start_latency(Store& store, History& held, bool killed) {
  const std::filesystem::path& dir = store.filled();
  const std::uint32_t starts = scaled(5);
  Samples samples(starts);
  for (std::uint32_t count = 0; count < starts; ++count) {
    if (killed) publish_and_die(held, dir);
    samples.add(to_ticks(start_ns(held, dir)));
  }
  return samples.percentiles();
}

/// Small indexes count only if they are all there, and find a key's messages.
void check_indexes_work(const History& history, const std::filesystem::path& dir) {
  const IndexCheck found = check_indexes(stream_name, dir);
  if (found.rebuilt + found.left != 0) throw Error("a clean close left an index unfinished");
  const std::uint32_t key = history.key_of(0);
  std::vector<Sequence> expected;
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    if (history.key_of(index) == key) expected.push_back(index + 1);
  }
  std::vector<Sequence> got;
  Subscriber(stream_name, options_of({Query::Kind::key, key}, dir))
      .run([&](const Message& message) { got.push_back(message.sequence); });
  if (got != expected) throw Error("a key's replay brought the wrong messages");
}

Figures index_share(const History& history) {
  Store store(history, fill_journal);
  const std::filesystem::path& dir = store.filled();
  Round round(sustained_round_limit);
  round.start("reader", [&]() -> Figures {
    std::uintmax_t index_bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
      if (entry.path().extension() == ".index") index_bytes += entry.file_size();
    }
    if (index_bytes == 0) throw Error("the journal has no index");
    check_indexes_work(history, dir);
    return {{"index_bytes", static_cast<double>(index_bytes)},
            {"record_bytes", static_cast<double>(read_range(stream_name, dir).bytes)}};
  });
  return round.finish();
}

void add_size(Catalog& catalog, std::uint32_t millions) {
  const auto name = [&](const std::string& what, const std::string& system = "fanwire") {
    return what + ":" + std::to_string(millions) + "M/" + system;
  };
  const History history{scaled(millions * 1'000'000)};
  const auto store = std::make_shared<Store>(history, fill_journal);
  const auto held = std::make_shared<History>(history);
  catalog.add(name("growth/start"), [=] { return start_latency(*store, *held, false); });
  catalog.add(name("growth/start-killed"), [=] { return start_latency(*store, *held, true); });
  catalog.add(name("growth/seek"), history_round<FanwireConnected>(store, Query::Kind::seek));
  catalog.add(name("growth/seek", "fanwire-files"),
              history_round<FanwireFiles>(store, Query::Kind::seek));

  const auto add_share = [&](const std::string& what, const History& shape) {
    catalog.add(name(what), [=] { return index_share(shape); });
  };
  add_share("disk/index", history);
  add_share("disk/index-empty", {.messages = history.messages, .empty_payloads = true});
  add_share("disk/index-keys", {.messages = history.messages, .keys = scaled(1'500'000)});
}

}  // namespace

void add_growth_cases(Catalog& catalog) {
  add_size(catalog, 10);
  add_size(catalog, 100);
}

}  // namespace fanwire::bench
