#include "cascade/agent.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cascade/planner.hpp"

namespace fanwire::cascade {
namespace {

Report without_progress(Report report) {
  for (auto& [name, stream] : report.streams) {
    stream.figures.last_sequence = stream.figures.lag = stream.bytes_per_second = 0;
  }
  return report;
}

}  // namespace

Agent::Agent(DataPlane& plane, Capacity capacity, const std::vector<std::string>& origins,
             const Pacing& pacing, Log log)
    : plane_(plane),
      capacity_(capacity),
      role_(origins.empty() ? Report::Role::relay : Report::Role::origin),
      pacing_(pacing),
      log_(std::move(log)) {
  for (const std::string& name : origins) streams_[name].open = true;
}

void Agent::act(Time now, bool in_touch) {
  const bool is_origin = role_ == Report::Role::origin;
  if (!is_origin) {
    for (auto entry = streams_.begin(); entry != streams_.end();) {
      const bool ordered = orders_.contains(entry->first);
      if (!ordered) release(entry->first, entry->second);
      entry = ordered ? std::next(entry) : streams_.erase(entry);
    }
    for (const auto& [name, order] : orders_) {
      if (order.upstreams.empty() || (order.tier == 0 && !streams_.contains(name))) continue;
      follow(name, streams_[name], order, now, in_touch);
    }
  }
  for (auto& [name, stream] : streams_) {
    if (!stream.open) continue;
    const Order* order = find_in(orders_, name);
    if (order != nullptr) move_subscribers(name, stream, *order);
    measure(name, stream, now);
    if (is_origin) {
      show_tree(name, stream, in_touch ? order : nullptr);
    } else if (in_touch) {
      go_home(name, stream, now);
    }
  }
}

void Agent::follow(const std::string& name, Stream& stream, const Order& order, Time now,
                   bool in_touch) {
  const auto differ = [&](std::uint64_t id) {
    return id != 0 && order.stream_id != 0 && id != order.stream_id;
  };
  // For a moment, it may be the upstream that has the old stream.
  if (!stream.report.figures.unrelated) stream.related_at = now;
  const bool is_obsolete =
      differ(stream.report.figures.stream_id) || now - stream.related_at >= pacing_.lease;
  if (stream.open && in_touch && is_obsolete) {
    log_(fmt::format("{}: the origin's stream is no longer the one that was copied here", name));
    release(name, stream);
    stream = {};
  }
  if (!stream.open) {
    if (stream.tried_at != Time() && now - stream.tried_at < pacing_.lease) return;
    stream.tried_at = now;
    try {
      plane_.carry(name, order.upstreams);
    } catch (const Error& error) {
      log_(fmt::format("{}: cannot relay it: {}", name, error.what()));
      return;
    }
    stream.open = true;
    log_(fmt::format("{}: relaying it in tier {}", name, order.tier));
  } else if (order.upstreams != stream.applied.upstreams ||
             order.has_parent != stream.applied.has_parent) {
    const bool new_parent = order.has_parent && (!stream.applied.has_parent ||
                                                 order.upstreams[0] != stream.applied.upstreams[0]);
    std::vector<Address> upstreams = order.upstreams;
    const Address in_use = stream.report.figures.upstream;
    if (!order.has_parent && in_use != Address() && std::ranges::count(upstreams, in_use) == 0) {
      upstreams.insert(upstreams.begin(), in_use);
    }
    plane_.repoint(name, upstreams, new_parent);
    if (new_parent) {
      stream.away_since.reset();
      stream.returns = 0;
    }
  }
  // Each time, since a replica has no counters until its upstream has answered.
  plane_.set_counter(name, "cascade_tier", order.tier);
  if (order.tier == 0 && stream.applied.tier != 0) log_(fmt::format("{}: draining it", name));
  stream.applied = order;
}

// A parent that merely stalled keeps its place, and would otherwise never get its children back.
void Agent::go_home(const std::string& name, Stream& stream, Time now) {
  constexpr unsigned doublings_max = 5;
  if (!stream.applied.has_parent || stream.report.figures.upstream == stream.applied.upstreams[0]) {
    stream.away_since.reset();
    if (now - stream.returned_at > pacing_.bar()) stream.returns = 0;
    return;
  }
  if (!stream.away_since) stream.away_since = now;
  if (now - *stream.away_since < pacing_.go_home() * (1 << std::min(stream.returns, doublings_max)))
    return;
  plane_.repoint(name, stream.applied.upstreams, /*move=*/true);
  ++stream.returns;
  stream.away_since = stream.returned_at = now;
}

void Agent::release_all() {
  if (role_ == Report::Role::origin) return;
  for (auto& [name, stream] : std::exchange(streams_, {})) release(name, stream);
}

void Agent::release(const std::string& name, Stream& stream) {
  if (!stream.open) return;
  try {
    plane_.drop(name);
    log_(fmt::format("{}: released it, and removed its journal", name));
  } catch (const Error& error) {
    log_(fmt::format("{}: cannot remove its journal: {}", name, error.what()));
  }
}

void Agent::move_subscribers(const std::string& name, Stream& stream, const Order& order) {
  if (order.moves.empty() || order.moves_id == stream.report.moves_done) return;
  stream.report.moves_done = order.moves_id;
  const std::size_t present = plane_.figures(name).subscribers;
  std::vector<Address> to;
  for (const Quota& quota : order.moves) {
    to.insert(to.end(), std::min<std::size_t>(quota.count, present - to.size()), quota.address);
  }
  plane_.move_subscribers(name, to);
}

void Agent::measure(const std::string& name, Stream& stream, Time now) {
  Figures& figures = stream.report.figures = plane_.figures(name);
  const std::uint64_t bytes = std::exchange(figures.bytes, 0);
  if (role_ != Report::Role::origin) return;
  figures.flowing = true;
  if (stream.measured_at) {
    const std::chrono::duration<double> elapsed = now - *stream.measured_at;
    if (elapsed < pacing_.lease) return;
    stream.report.bytes_per_second = static_cast<std::uint64_t>(
        static_cast<double>(bytes - std::min(bytes, stream.measured_bytes)) / elapsed.count());
  }
  stream.measured_at = now;
  stream.measured_bytes = bytes;
}

void Agent::show_tree(const std::string& name, Stream& stream, const Order* order) {
  // An empty pool has no planner to say that it is too small.
  const Shortfall shortfall =
      order != nullptr ? order->shortfall
                       : shortfall_of_origin(stream.report.figures.subscribers,
                                             fanout_at(capacity_, stream.report.bytes_per_second));
  if (shortfall.relays != stream.shortfall.relays) {
    log_(fmt::format("{}: {}", name,
                     shortfall.relays != 0 ? describe(shortfall) : "the pool is no longer short"));
  }
  stream.shortfall = shortfall;
  if (order != nullptr) plane_.set_counter(name, "cascade_relays", order->relays);
  plane_.set_counter(name, "cascade_shortfall_relays", shortfall.relays);
  plane_.set_counter(name, "cascade_shortfall_subscribers", shortfall.subscribers);
}

Report Agent::report() const {
  Report report{.role = role_, .capacity = capacity_};
  for (const auto& [name, stream] : streams_) report.streams[name] = stream.report;
  return report;
}

bool Agent::has_news(const Report& stored, Span age) const {
  const Report current = report();
  if (current == stored) return false;
  return age >= pacing_.lease || without_progress(current) != without_progress(stored);
}

bool Agent::is_starting(Time now) const {
  return role_ != Report::Role::origin && std::ranges::any_of(streams_, [&](const auto& entry) {
           const Stream& stream = entry.second;
           return stream.open && !stream.report.figures.flowing && now - stream.tried_at < tick;
         });
}

}  // namespace fanwire::cascade
