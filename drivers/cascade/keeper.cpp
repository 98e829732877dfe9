#include "cascade/keeper.hpp"

#include <fmt/core.h>

#include <bit>

#include "cascade/balancer.hpp"
#include "cascade/routes.hpp"

namespace fanwire::cascade {
namespace {

/// Rounds up to three significant bits, so that a rate that wobbles does not change fan-outs.
std::uint64_t coarsely(std::uint64_t rate) {
  const std::uint64_t step = std::max<std::uint64_t>(std::bit_floor(rate) / 4, 1);
  return (rate + step - 1) / step * step;
}

}  // namespace

Keeper::Keeper(std::string stream, const Plan& adopted, const Survey& survey, const Pacing& pacing,
               Log log, Time now)
    : stream_(std::move(stream)),
      pacing_(pacing),
      log_(std::move(log)),
      // With no plan to go by, relays that are at work must not be drained for want of demand.
      subscribers_(pacing, adopted.tiers.empty() ? survey.subscribers : adopted.demand),
      rate_(pacing, std::max(adopted.bytes_per_second, coarsely(survey.bytes_per_second))),
      judge_(pacing, adopted.suspects, now),
      last_known_{.origin = adopted.origin,
                  .origin_capacity = {.fanout = std::max(adopted.origin_slots, 1U)},
                  .bytes_per_second = adopted.bytes_per_second,
                  .spare = std::max(adopted.origin_slots, 1U) - 1} {}

Demand Keeper::assess(const Plan& plan, const Survey& survey, Time now) {
  for (const Judge::Verdict& verdict : judge_.review(plan, survey, now)) {
    log_(fmt::format("{}: replacing {}: {}", stream_, to_string(verdict.address), verdict.reason));
  }
  if (survey.origin != nullptr) {
    last_known_ = {.origin = survey.announcement->address,
                   .origin_capacity = survey.origin->capacity,
                   .bytes_per_second = rate_.follow(coarsely(survey.bytes_per_second), now),
                   .spare = survey.announcement->spare};
  }
  Demand demand = last_known_;
  // While the origin is away, the tree waits for it as long as anyone else does.
  const bool waiting = survey.origin == nullptr && survey.subscribers != 0;
  demand.subscribers =
      std::min(subscribers_.follow(waiting ? plan.demand : survey.subscribers, now), demand_max);
  demand.standings.reserve(survey.carriers.size());
  for (const auto& [address, carrier] : survey.carriers) {
    demand.standings[address] = {.carries = true,
                                 .subscribers = carrier.figures().subscribers,
                                 .relays = carrier.figures().relays};
  }
  judge_.add_trust(demand.standings, now);
  return demand;
}

void Keeper::give_orders(const Plan& plan, const Survey& survey, Time now,
                         std::map<Address, Orders>& orders) {
  const std::vector<Address> draining = still_draining(plan, survey, now);
  move_subscribers(plan, survey, now);
  const auto give = [&](Address address, Order order) {
    order.stream_id = survey.stream_id;
    if (const Moves* moves = find_in(moves_, address)) {
      order.moves_id = moves->id;
      order.moves = moves->to;
    }
    orders[address][stream_] = std::move(order);
  };

  if (survey.origin != nullptr)
    give(plan.origin, {.relays = plan.relays(), .shortfall = plan.shortfall});
  const Routes routes(plan, survey);
  for (std::size_t depth = 0; depth < plan.tiers.size(); ++depth) {
    for (const Member& member : plan.tiers[depth]) {
      Order order{.tier = static_cast<std::uint32_t>(depth + 1)};
      routes.fill(order, depth, member);
      // Otherwise a whole new tree would start on the origin.
      if (order.has_parent || survey.at(member.address) != nullptr)
        give(member.address, std::move(order));
    }
  }
  for (const Address address : draining) give(address, {.upstreams = {plan.origin}});
}

std::vector<Address> Keeper::still_draining(const Plan& plan, const Survey& survey, Time now) {
  AddressMap<bool> placed(plan.relays() + 1);
  placed[plan.origin] = true;
  for (const auto& tier : plan.tiers) {
    for (const Member& member : tier) placed[member.address] = true;
  }
  std::erase_if(drains_, [&](const auto& entry) {
    return placed.contains(entry.first) || survey.at(entry.first) == nullptr;
  });

  std::vector<Address> draining;
  for (const auto& [address, carrier] : survey.carriers) {
    if (placed.contains(address)) continue;
    const Figures& figures = carrier.figures();
    Drain& drain = drains_.try_emplace(address, Drain{now, now}).first->second;
    if (figures.subscribers != 0 || figures.relays != 0) drain.last_busy = now;
    // Those that it has told to move are not counted, and need a moment to arrive.
    const bool empty = now - drain.last_busy >= pacing_.round();
    const bool overdue = now - drain.since >= (figures.flowing ? pacing_.drain() : pacing_.lease);
    if (!empty && !overdue) draining.push_back(address);
  }
  return draining;
}

void Keeper::move_subscribers(const Plan& plan, const Survey& survey, Time now) {
  std::erase_if(moves_, [&](const auto& entry) {
    const Carrier* carrier = survey.at(entry.first);
    return carrier == nullptr || carrier->report->moves_done == entry.second.id;
  });
  if (now < next_round_) return;

  std::vector<Source> sources;
  for (const auto& [address, carrier] : survey.carriers) {
    if (carrier.figures().subscribers == 0 || moves_.contains(address)) continue;
    const Drain* drain = find_in(drains_, address);
    sources.push_back({address, drain != nullptr && now - drain->since >= pacing_.lease});
  }
  // Those that are drained have the first claim on what room there is.
  std::ranges::sort(sources, {}, [this](const Source& source) {
    return std::pair(!drains_.contains(source.address), source.address);
  });
  for (auto& [address, to] : balance(plan, survey, sources)) {
    for (const Quota& quota : to) {
      if (quota.address != plan.origin) judge_.note_sent(quota.address, survey, now);
    }
    moves_[address] = {survey.at(address)->report->moves_done + 1, std::move(to)};
    next_round_ = now + pacing_.round();
  }
}

}  // namespace fanwire::cascade
