#include "cascade/planner.hpp"

#include <algorithm>
#include <numeric>

#include "cascade/selection.hpp"

namespace fanwire::cascade {
namespace {

using Level = Levels::value_type;
using Counts = std::vector<std::uint32_t>;

std::uint64_t sum(const Counts& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

/// Changes `counts` as little as it can so that they add up to `total`, which the level must have
/// room for. It adds to the emptiest nodes, or takes from the fullest, as water finds its level.
Counts deal(const Level& level, const Counts& counts, std::uint64_t total) {
  constexpr std::uint64_t brim = 1 << 20;
  static_assert(brim >= fanout_max, "so that one step gives a node one child at most");
  const bool rising = sum(counts) <= total;
  const auto filled_to = [&](std::uint64_t mark) {
    Counts result(level.size());
    for (std::size_t i = 0; i < level.size(); ++i) {
      const auto even = static_cast<std::uint32_t>(level[i]->room * mark / brim);
      result[i] = rising ? std::max(even, counts[i]) : std::min(even, counts[i]);
    }
    return result;
  };
  std::uint64_t low = 0;
  for (std::uint64_t high = brim + 1; high - low > 1;) {
    const std::uint64_t middle = std::midpoint(low, high);
    (sum(filled_to(middle)) <= total ? low : high) = middle;
  }
  Counts result = filled_to(low);
  const Counts above = filled_to(std::min(low + 1, brim));
  std::uint64_t left = total - sum(result);
  for (std::size_t i = 0; i < level.size() && left > 0; ++i) {
    left -= above[i] - result[i];
    result[i] = above[i];
  }
  return result;
}

std::vector<Member> seat_subscribers(const Level& level, std::uint64_t subscribers) {
  Counts counts;
  for (const Candidate* node : level) {
    const bool stays = node->was != nullptr && node->height == 0;
    counts.push_back(stays ? std::min(node->was->slots, node->room) : 0);
  }
  counts = deal(level, counts, subscribers);
  std::vector<Member> tier(level.size());
  for (std::size_t i = 0; i < level.size(); ++i) tier[i] = {level[i]->address, {}, counts[i]};
  return tier;
}

/// Makes the tier of `level`, and gives each of `children`, the tier of `below`, a parent in it.
std::vector<Member> seat_relays(const Level& level, const Level& below,
                                std::vector<Member>& children) {
  AddressMap<std::size_t> index;
  for (std::size_t i = 0; i < level.size(); ++i) index[level[i]->address] = i;
  Counts counts(level.size());
  std::vector<Member*> orphans;
  for (std::size_t child = 0; child < below.size(); ++child) {
    const Member* was = below[child]->was;
    const std::size_t* parent = was != nullptr ? find_in(index, was->parent) : nullptr;
    if (parent != nullptr && counts[*parent] < level[*parent]->room) {
      ++counts[*parent];
      children[child].parent = was->parent;
    } else {
      orphans.push_back(&children[child]);
    }
  }
  const Counts slots = deal(level, counts, children.size());
  std::vector<Member> tier;
  auto orphan = orphans.begin();
  for (std::size_t i = 0; i < level.size(); ++i) {
    for (; counts[i] < slots[i]; ++counts[i]) (*orphan++)->parent = level[i]->address;
    tier.push_back({level[i]->address, {}, slots[i]});
  }
  return tier;
}

void seat(Plan& plan, Levels levels, std::uint64_t subscribers) {
  for (std::size_t height = 0; height < levels.size(); ++height) {
    std::ranges::sort(levels[height], {}, &Candidate::address);
    plan.tiers.push_back(height == 0
                             ? seat_subscribers(levels[0], subscribers)
                             : seat_relays(levels[height], levels[height - 1], plan.tiers.back()));
  }
  std::ranges::reverse(plan.tiers);
  plan.origin_slots =
      static_cast<std::uint32_t>(levels.empty() ? subscribers : levels.back().size());
  if (levels.empty()) return;
  for (Member& member : plan.tiers.front()) member.parent = plan.origin;
}

std::uint64_t relays_wanted(std::uint64_t subscribers, std::uint64_t fanout,
                            std::size_t first_width) {
  const std::vector<std::uint64_t> sizes =
      tier_sizes(std::min(subscribers, demand_max), std::max<std::uint64_t>(fanout, slots_min));
  return std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{first_width - 1});
}

/// The most that a pool which is too small can serve. More subscribers need not always take more
/// nodes, so it starts from what was `known` before, and the answer never swings to and fro.
std::uint64_t most_served(Selection& selection, std::uint64_t subscribers, std::uint64_t known) {
  if (selection.lean(subscribers)) return subscribers;
  std::uint64_t low = known < subscribers && selection.lean(known) ? known : 0;
  for (std::uint64_t high = subscribers; high - low > 1;) {
    const std::uint64_t middle = std::midpoint(low, high);
    (selection.lean(middle) ? low : high) = middle;
  }
  return low;
}

/// What the plans take of each node.
class Ledger {
 public:
  explicit Ledger(std::span<const PoolNode> pool) : pool_(pool) {
    accounts_.reserve(pool.size());
    for (const PoolNode& node : pool) accounts_[node.address].capacity = node.capacity;
  }

  void book(const Plan& plan, const Demand& demand) {
    visit(plan, demand, [](Share& taken, Share share) { taken += share; });
  }
  void release(const Plan& plan, const Demand& demand) {
    visit(plan, demand, [](Share& taken, Share share) { taken -= share; });
  }

  /// An origin cannot be left out, so it has one slot whatever else it does.
  [[nodiscard]] std::uint32_t origin_room(const Demand& demand) {
    const std::uint32_t fanout = fanout_at(demand.origin_capacity, demand.bytes_per_second);
    return std::max(slots_left(origins_[demand.origin], fanout), 1U);
  }

  [[nodiscard]] std::vector<Candidate> candidates(const Demand& demand,
                                                  const Plan& previous) const {
    AddressMap<std::pair<const Member*, std::size_t>> places(previous.relays());
    for (std::size_t depth = 0; depth < previous.tiers.size(); ++depth) {
      for (const Member& member : previous.tiers[depth]) {
        places[member.address] = {&member, previous.tiers.size() - 1 - depth};
      }
    }
    std::vector<Candidate> result;
    for (const PoolNode& node : pool_) {
      const Share taken = accounts_.at(node.address).taken;
      Candidate candidate{
          .address = node.address,
          .room = slots_left(taken, fanout_at(node.capacity, demand.bytes_per_second)),
          .load = std::max(taken, node.load)};
      if (const auto* standing = find_in(demand.standings, node.address))
        candidate.standing = *standing;
      if (const auto* place = find_in(places, node.address)) {
        std::tie(candidate.was, candidate.height) = *place;
      }
      if (candidate.room >= slots_min && candidate.standing.trust != Standing::Trust::barred &&
          node.address != demand.origin) {
        result.push_back(candidate);
      }
    }
    return result;
  }

 private:
  struct Account {
    Capacity capacity;
    Share taken = 0;
  };

  template <class Change>
  void visit(const Plan& plan, const Demand& demand, Change change) {
    const auto share = [&](std::uint32_t slots, Capacity capacity) {
      return share_of(slots, fanout_at(capacity, demand.bytes_per_second));
    };
    change(origins_[demand.origin], share(plan.origin_slots, demand.origin_capacity));
    for (const auto& tier : plan.tiers) {
      for (const Member& member : tier) {
        // Even a spare holds the least that a member needs, or another stream could squeeze it out.
        if (Account* account = find_in(accounts_, member.address)) {
          change(account->taken, share(std::max(member.slots, slots_min), account->capacity));
        }
      }
    }
  }

  std::span<const PoolNode> pool_;
  AddressMap<Account> accounts_;
  AddressMap<Share> origins_;
};

Plan make_plan(const Demand& demand, Ledger& ledger, const Plan& previous) {
  Plan plan{.origin = demand.origin,
            .demand = demand.subscribers,
            .bytes_per_second = demand.bytes_per_second};
  for (const auto& [address, standing] : demand.standings) {
    if (standing.trust != Standing::Trust::full) plan.suspects.push_back(address);
  }
  std::ranges::sort(plan.suspects);
  const std::uint32_t origin_room = ledger.origin_room(demand);
  if (demand.subscribers <= origin_room) {
    seat(plan, {}, demand.subscribers);
    return plan;
  }

  std::vector<Candidate> candidates = ledger.candidates(demand, previous);
  std::uint64_t typical_fanout = origin_room;
  if (!candidates.empty()) {
    typical_fanout = 0;
    for (const Candidate& node : candidates) typical_fanout += node.room;
    typical_fanout /= candidates.size();
  }
  const std::size_t first_width = std::min(std::max(demand.spare + 1, 2U), origin_room);
  Selection selection(std::move(candidates), origin_room);
  if (std::optional<Levels> levels = selection.full(demand.subscribers, first_width)) {
    plan.shortfall.relays = first_width - levels->back().size();
    seat(plan, std::move(*levels), demand.subscribers);
    return plan;
  }

  const std::uint64_t served =
      most_served(selection, demand.subscribers, previous.demand - previous.shortfall.subscribers);
  seat(plan, *selection.lean(served), served);
  const std::uint64_t wanted = relays_wanted(demand.subscribers, typical_fanout, first_width);
  plan.shortfall = {.relays = std::max(wanted, plan.relays() + 1) - plan.relays(),
                    .subscribers = demand.subscribers - served};
  return plan;
}

}  // namespace

Plans make_plans(const std::map<std::string, Demand>& demands, std::span<const PoolNode> pool,
                 const Plans& previous) {
  const Plan none;
  const auto before = [&](const std::string& stream) -> const Plan& {
    const Plan* plan = find_in(previous, stream);
    return plan != nullptr ? *plan : none;
  };
  Ledger ledger(pool);
  for (const auto& [stream, demand] : demands) ledger.book(before(stream), demand);
  Plans plans;
  for (const auto& [stream, demand] : demands) {
    ledger.release(before(stream), demand);
    ledger.book(plans[stream] = make_plan(demand, ledger, before(stream)), demand);
  }
  return plans;
}

Shortfall shortfall_of_origin(std::uint64_t subscribers, std::uint32_t fanout) {
  if (subscribers <= fanout) return {};
  return {.relays = relays_wanted(subscribers, fanout, 2), .subscribers = subscribers - fanout};
}

}  // namespace fanwire::cascade
