#include "fanout/shard.hpp"

#include "base/headroom.hpp"

namespace fanwire::fanout {

Shard::Shard(const Ground& ground, journal::SharedMark& progress, std::function<void()> summon)
    : dictionary_(ground.dictionary),
      journal_(ground.journal),
      progress_(progress),
      returns_(ground.returns),
      arena_([&provisioner = ground.provisioner] { provisioner.ask(); }),
      waker_(ground.placement),
      dispatcher_(dictionary_, ground.segment, journal_.tail.load(), progress, waker_,
                  ground.returns, arena_),
      baton_(summon ? Baton(std::move(summon))
                    : Baton([this] { dispatcher_.advance(journal_.tail.load()); },
                            [this] { return behind(); })) {}

void Shard::step() noexcept {
  baton_.carry([&] {
    // Nothing slows the publisher, so retention can overtake a worker, which would then pin the
    // disk and point into files that are gone. The replays say what was lost. Relaxed: a hint,
    // which the next step would see in any case.
    const auto oldest = journal_.oldest_segment.load(std::memory_order_relaxed);
    if (journal::segment_of(dispatcher_.position().place) < oldest && has_audience()) [[unlikely]] {
      dispatcher_.hand_all_back();
      overruns_.add();
    }
    dispatcher_.advance(dispatcher_.step_towards(journal_.tail.load()));
  });
  // order(lag): with the fence, either `lags` sees how far this step came, or this sees its
  // request.
  steps_are_bounded_.store(dispatcher_.has_live_rings(), std::memory_order_relaxed);
  base::full_fence();
  if (step_awaited_ && step_awaited_.exchange(false)) base::signal_eventfd(returns_.event);
}

bool Shard::lags() noexcept {
  const auto far_behind = [&] {
    return steps_are_bounded_ &&
           progress().place + Dispatcher::step_bytes < journal_.tail.load().place;
  };
  if (!far_behind()) return false;
  step_awaited_ = true;
  base::full_fence();  // order(lag): pairs with `step`.
  return far_behind();
}

void Shard::with_dispatcher(const std::function<void(Dispatcher&)>& command) {
  baton_.run([&] { command(dispatcher_); });
}

template <class Add>
void Shard::add_in_steps(std::size_t count, std::size_t per_step, Add&& add) {
  for (std::size_t at = 0; at < count;) {
    if (at != 0) base::check_address_headroom();
    arena_.tend();
    baton_.run([&] {
      // Tables with the same subscribers all grow at once, so a step ends once it has moved many.
      constexpr std::size_t moved_max = 8192;
      const std::size_t end = std::min(count, at + per_step);
      for (std::size_t moved = 0; at < end && moved < moved_max; ++at) moved += add(at);
    });
  }
}

void Shard::connect(Identity identity, Lease& lease, const Filter& filter) {
  dispatcher_.prepare(slot_of(identity));
  baton_.run([&] {
    dispatcher_.connect(identity, lease);
    if (filter.everything()) waker_.add_follower(*lease.outlet);
  });
  if (!filter.everything()) enter_keys(identity, filter);
}

void Shard::enter_keys(Identity identity, const Filter& filter) {
  constexpr std::size_t ids_per_step = 128;
  constexpr std::size_t names_per_step = 32;

  keyed_ = true;
  KeyTable& keys = dispatcher_.keys();
  const auto add_ids = [&](std::span<const std::uint32_t> ids) {
    add_in_steps(ids.size(), ids_per_step,
                 [&](std::size_t i) { return keys.add_key(identity, ids[i]); });
  };
  add_ids(filter.ids());
  add_in_steps(filter.unseen_count(), names_per_step, [&](std::size_t i) {
    keys.add_unseen_key(identity, filter.unseen(i));
    return 0U;
  });

  // Keys that appeared between the making of the filter and the entry of its prefixes.
  const auto prefixes = filter.prefixes();
  std::vector<std::uint32_t> covered_from(prefixes.size());
  add_in_steps(prefixes.size(), names_per_step, [&](std::size_t i) {
    covered_from[i] = keys.add_prefix(identity, prefixes[i]);
    return 0U;
  });
  std::vector<std::uint32_t> missed;
  for (std::size_t i = 0; i < prefixes.size(); ++i) {
    for (std::uint32_t id = filter.resolved(); id < covered_from[i]; ++id) {
      if (dictionary_.name(id).starts_with(prefixes[i])) missed.push_back(id);
    }
  }
  add_ids(missed);
}

void Shard::disconnect(Identity identity, Lease& lease, bool wanted_everything) {
  std::uint64_t took = 0;
  // By value, as this thread's stack is in another core's cache.
  baton_.run([this, &took, identity, followed = wanted_everything ? lease.outlet : nullptr] {
    const std::uint64_t start = Stopwatch::ticks();
    dispatcher_.disconnect(identity);
    if (followed != nullptr) waker_.remove_follower(*followed);
    took = Stopwatch::ticks() - start;
  });
  disconnect_ns_.add(stopwatch_.to_ns(took));
}

bool Shard::sweep_some() {
  bool more = false;
  baton_.run([&] { more = dispatcher_.keys().sweep_some(); });
  return more;
}

void Shard::provide(std::uint32_t keys) {
  dispatcher_.keys().prepare(keys);
  if (keyed_) arena_.tend();
}

void Shard::add_counters(std::map<std::string, std::uint64_t>& counters) {
  counters["disconnect_ns"] += disconnect_ns_.value();
  counters["rings_filled"] += dispatcher_.rings_filled();
  counters["stale_identities_dropped"] += dispatcher_.keys().stale_dropped();
}

}  // namespace fanwire::fanout
