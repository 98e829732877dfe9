#include "cascade/office.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/threads.hpp"

namespace fanwire::cascade {
namespace {

using Clock = std::chrono::steady_clock;

template <class Name, class Record>
void update(std::map<Name, Record>& records, const std::string& folder, const std::string& key,
            const std::optional<Etcd::Entry>& entry) {
  if (!key.starts_with(folder)) return;
  const Name name = parse_name<Name>(key.substr(folder.size()));
  if (entry && entry->lease != LeaseId::none) {
    records.insert_or_assign(name, decode<Record>(entry->value));
    return;
  }
  records.erase(name);
  if (entry) throw Error("it has no lease");
}

}  // namespace

void update(Cluster& cluster, const std::string& key, const std::optional<Etcd::Entry>& entry) {
  update(cluster.nodes, keys::nodes, key, entry);
  update(cluster.origins, keys::origins, key, entry);
}

Office::Office(const Etcd& etcd, Revision term, const Pacing& pacing, Log log)
    : etcd_(etcd),
      term_(term),
      pacing_(pacing),
      log_(std::move(log)),
      mirror_(etcd, {""}, pacing.lease * 15, bell_),
      thread_(base::start_stoppable("fw-planner",
                                    [this](const std::stop_token& stop) { run(stop); })) {}

void Office::run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { etcd_.interrupt(); });
  std::optional<Coordinator> coordinator;
  std::string last_failure;
  for (Span pause = {}; rest(stop, pause) && bell_.wait(stop, tick);) {
    const Time start = Clock::now();
    pause = tick / 10;
    const std::optional<Mirror::Changes> changes = mirror_.take();
    // An etcd that comes back extends even dead nodes' leases, so all waits begin again.
    if (!changes) {
      coordinator.reset();
      continue;
    }
    for (const auto& [key, entry] : *changes) note(key, entry);
    if (!coordinator) {
      coordinator.emplace(plans_.records(), pacing_, log_);
      pause = pacing_.take_over();
      continue;
    }
    const Decisions& decisions = coordinator->decide(cluster_, start);
    // Reports of a large pool never stop coming, and this host has messages to relay too.
    pause = std::max<Span>(pause, std::min<Span>((Clock::now() - start) * 4, tick));
    try {
      if (!store(decisions)) return;
      last_failure.clear();
    } catch (const Error& error) {
      pause = tick;
      if (!stop.stop_requested() && std::exchange(last_failure, error.what()) != error.what()) {
        log_(fmt::format("cannot store the plans: {}", error.what()));
      }
    }
  }
}

void Office::note(const std::string& key, const std::optional<Etcd::Entry>& entry) {
  try {
    update(cluster_, key, entry);
    plans_.note(key, entry);
    orders_.note(key, entry);
    entrances_.note(key, entry);
  } catch (const Error& error) {
    if (entry) log_(fmt::format("ignoring a malformed {} in etcd: {}", key, error.what()));
  }
}

bool Office::store(const Decisions& decisions) {
  std::vector<Etcd::Write> writes;
  std::vector<std::function<void(Revision)>> on_stored;
  const auto add = [&](Etcd::Write write, std::function<void(Revision)> then) {
    writes.push_back(std::move(write));
    on_stored.push_back(std::move(then));
  };
  // Plans first, so that a successor knows of every order that was given.
  plans_.compare(decisions.plans, add);
  orders_.compare(decisions.orders, add);
  entrances_.compare(decisions.entrances, add);

  constexpr std::size_t bytes_max = std::size_t{1} << 20;  // etcd takes 1.5 MiB by default.
  for (std::size_t first = 0, end = 0; first < writes.size(); first = end) {
    for (std::size_t bytes = 0; end < writes.size() && end - first < Etcd::writes_max; ++end) {
      bytes += writes[end].value ? writes[end].value->size() : 0;
      if (bytes > bytes_max && end > first) break;
    }
    const std::optional<Revision> revision =
        etcd_.write(std::span(writes).subspan(first, end - first), {{keys::planner, term_}});
    if (!revision) return false;
    for (std::size_t i = first; i < end; ++i) on_stored[i](*revision);
  }
  return true;
}

}  // namespace fanwire::cascade
