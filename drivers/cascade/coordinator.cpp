#include "cascade/coordinator.hpp"

#include <fmt/core.h>

#include <set>

#include "cascade/routes.hpp"

namespace fanwire::cascade {
namespace {

std::set<Address> members_of(const Plan& plan) {
  std::set<Address> members;
  for (const auto& tier : plan.tiers) {
    for (const Member& member : tier) members.insert(member.address);
  }
  return members;
}

/// As in "; in: A, B and 5 more", for those of `these` that are not among `others`.
std::string list_apart(std::string_view label, const std::set<Address>& these,
                       const std::set<Address>& others) {
  constexpr std::size_t named_max = 3;
  std::string text;
  std::size_t count = 0;
  for (const Address address : these) {
    if (others.contains(address) || ++count > named_max) continue;
    text += (count == 1 ? fmt::format("; {}: ", label) : ", ") + to_string(address);
  }
  return count > named_max ? fmt::format("{} and {} more", text, count - named_max) : text;
}

}  // namespace

Coordinator::Coordinator(Plans adopted, const Pacing& pacing, Log log)
    : pacing_(pacing), log_(std::move(log)), decisions_{.plans = std::move(adopted)} {}

const Decisions& Coordinator::decide(const Cluster& cluster, Time now) {
  Surveys surveys = survey(cluster);
  for (const auto& [stream, plan] : decisions_.plans) surveys.streams.try_emplace(stream);

  std::map<std::string, Demand> demands;
  for (const auto& [stream, found] : surveys.streams) {
    const bool planned = decisions_.plans.contains(stream);
    if (found.origin == nullptr && !planned) continue;
    const Plan& plan = decisions_.plans[stream];
    if (found.origin == nullptr && plan.tiers.empty() && found.carriers.empty()) continue;
    Keeper& keeper =
        keepers_.try_emplace(stream, stream, plan, found, pacing_, log_, now).first->second;
    demands[stream] = keeper.assess(plan, found, now);
  }
  std::erase_if(keepers_, [&](const auto& entry) { return !demands.contains(entry.first); });

  Decisions next;
  std::vector<PoolNode> pool;
  for (const auto& [address, node] : cluster.nodes) {
    next.orders.try_emplace(next.orders.end(), address);
    if (node.role == Report::Role::relay)
      pool.push_back({address, node.capacity, surveys.loads[address]});
  }
  next.plans = make_plans(demands, pool, decisions_.plans);
  for (const auto& [stream, plan] : next.plans) {
    const Survey& found = surveys.streams[stream];
    log_change(stream, decisions_.plans[stream], plan);
    keepers_.at(stream).give_orders(plan, found, now, next.orders);
    next.entrances[stream] = make_entrances(plan, found);
  }
  hold_unplanned(surveys, now, next);
  return decisions_ = std::move(next);
}

// As when etcd has lost its data, and the origin has yet to come back. An empty order changes
// nothing.
void Coordinator::hold_unplanned(const Surveys& surveys, Time now, Decisions& next) {
  std::map<std::string, Time> wanted_at;
  for (const auto& [stream, found] : surveys.streams) {
    if (next.plans.contains(stream) || found.carriers.empty()) continue;
    const Time* known = find_in(unplanned_wanted_at_, stream);
    wanted_at[stream] = known == nullptr || found.subscribers != 0 ? now : *known;
    if (now - wanted_at[stream] >= pacing_.drain()) continue;
    for (const auto& [address, carrier] : found.carriers) next.orders[address][stream] = {};
  }
  unplanned_wanted_at_ = std::move(wanted_at);
}

void Coordinator::log_change(const std::string& stream, const Plan& before,
                             const Plan& after) const {
  if (before.tiers != after.tiers) {
    const std::set<Address> was = members_of(before);
    const std::set<Address> is = members_of(after);
    if (was != is) {
      log_(fmt::format("{}: planned {} for {} subscribers{}{}", stream, describe_tiers(after),
                       after.demand, list_apart("out", was, is), list_apart("in", is, was)));
    }
  }
  if (after.shortfall.relays != 0 && after.shortfall.relays != before.shortfall.relays) {
    log_(fmt::format("{}: {}", stream, describe(after.shortfall)));
  }
}

}  // namespace fanwire::cascade
