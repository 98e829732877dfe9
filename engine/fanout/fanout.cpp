#include "fanout/fanout.hpp"

#include "base/error.hpp"

namespace fanwire::fanout {

Fanout::Fanout(const journal::KeyDictionary& dictionary, const journal::Segment& segment,
               const journal::SharedMark& tail, journal::SharedMark& progress,
               const base::Placement& placement)
    : dictionary_(dictionary),
      tail_(tail),
      waker_(placement),
      dispatcher_(dictionary, segment, tail.load(), progress, waker_, returns_),
      baton_([this] { dispatcher_.advance(tail_.load()); },
             [&tail, &progress] { return progress.load().place != tail.load().place; }) {}

void Fanout::with_dispatcher(const std::function<void(Dispatcher&)>& command) {
  baton_.run([&] { command(dispatcher_); });
}

template <class Add>
void Fanout::add_in_steps(std::size_t count, std::size_t per_step, Add&& add) {
  for (std::size_t at = 0; at < count;) {
    baton_.run([&] {
      for (const std::size_t end = std::min(count, at + per_step); at < end; ++at) add(at);
    });
  }
}

Identity Fanout::connect(std::uint64_t who, Lease& lease, const Filter& filter) {
  std::optional<Identity> connected;
  baton_.run([&] {
    connected = dispatcher_.connect(who, lease);
    if (connected && filter.everything()) waker_.add_follower(*lease.outlet);
  });
  if (!connected) base::fail("the stream has reached its limit of {} subscribers", subscribers_max);
  try {
    if (!filter.everything()) enter_keys(*connected, filter);
  } catch (...) {
    disconnect(*connected, lease, false);
    throw;
  }
  return *connected;
}

void Fanout::enter_keys(Identity identity, const Filter& filter) {
  constexpr std::size_t ids_per_step = 128;
  constexpr std::size_t names_per_step = 32;

  KeyTable& keys = dispatcher_.keys();
  const auto add_ids = [&](std::span<const std::uint32_t> ids) {
    add_in_steps(ids.size(), ids_per_step, [&](std::size_t i) { keys.add_key(identity, ids[i]); });
  };
  add_ids(filter.ids());
  add_in_steps(filter.unseen_count(), names_per_step,
               [&](std::size_t i) { keys.add_unseen_key(identity, filter.unseen(i)); });

  // Keys that appeared between the making of the filter and the entry of its prefixes.
  const auto prefixes = filter.prefixes();
  std::vector<std::uint32_t> covered_from(prefixes.size());
  add_in_steps(prefixes.size(), names_per_step,
               [&](std::size_t i) { covered_from[i] = keys.add_prefix(identity, prefixes[i]); });
  std::vector<std::uint32_t> missed;
  for (std::size_t i = 0; i < prefixes.size(); ++i) {
    for (std::uint32_t id = filter.resolved(); id < covered_from[i]; ++id) {
      if (dictionary_.name(id).starts_with(prefixes[i])) missed.push_back(id);
    }
  }
  add_ids(missed);
}

void Fanout::disconnect(Identity identity, Lease& lease, bool wanted_everything) {
  baton_.run([&] {
    const auto start = base::SteadyClock::now();
    dispatcher_.disconnect(identity);
    if (wanted_everything) waker_.remove_follower(*lease.outlet);
    disconnect_ns_.add(static_cast<std::uint64_t>((base::SteadyClock::now() - start).count()));
  });
  disconnects_.add();
}

bool Fanout::sweep_some() {
  bool more = false;
  baton_.run([&] { more = dispatcher_.keys().sweep_some(); });
  return more;
}

void Fanout::add_counters(std::map<std::string, std::uint64_t>& counters) {
  counters["disconnects"] = disconnects_.value();
  counters["disconnect_ns"] = disconnect_ns_.value();
  counters["rings_filled"] = dispatcher_.rings_filled();
  counters["stale_identities_dropped"] = dispatcher_.keys().stale_dropped();
}

}  // namespace fanwire::fanout
