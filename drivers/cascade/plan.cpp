#include "cascade/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cascade/capacity.hpp"
#include "fanwire/types.hpp"

namespace fanwire::cascade {

std::size_t Plan::relays() const noexcept {
  std::size_t count = 0;
  for (const auto& tier : tiers) count += tier.size();
  return count;
}

void check(const Plan& plan) {
  AddressMap<std::size_t> depths{{plan.origin, 0}};
  for (std::size_t depth = 1; depth <= plan.tiers.size(); ++depth) {
    if (plan.tiers[depth - 1].empty()) throw Error(fmt::format("tier {} is empty", depth));
    for (const Member& member : plan.tiers[depth - 1]) {
      const std::size_t* above = find_in(depths, member.parent);
      if (above == nullptr || *above != depth - 1) {
        throw Error(
            fmt::format("the parent of {} is not in the tier above", to_string(member.address)));
      }
      if (!depths.emplace(member.address, depth).second) {
        throw Error(fmt::format("{} has two places", to_string(member.address)));
      }
    }
  }
}

std::vector<std::uint64_t> tier_sizes(std::uint64_t subscribers, std::uint64_t fanout,
                                      std::uint64_t spare) {
  if (subscribers == 0) throw Error("there is nothing to plan for 0 subscribers");
  if (subscribers > demand_max) {
    throw Error(
        fmt::format("{} subscribers are more than the limit of {}", subscribers, demand_max));
  }
  if (spare > spare_max) {
    throw Error(fmt::format("{} spares are more than the limit of {}", spare, spare_max));
  }
  check_fanout(fanout);
  std::vector<std::uint64_t> sizes;
  std::uint64_t below = subscribers;
  do {
    below = (below + fanout - 1) / fanout;
    sizes.push_back(below);
  } while (below > 1);
  sizes.back() += spare;
  std::ranges::reverse(sizes);
  return sizes;
}

std::string describe_tiers(const Plan& plan) {
  if (plan.tiers.empty()) return "no relays";
  std::vector<std::size_t> sizes(plan.tiers.size());
  std::ranges::transform(plan.tiers, sizes.begin(), std::ranges::size);
  return fmt::to_string(fmt::join(sizes, ", "));
}

std::string describe(const Shortfall& shortfall) {
  const std::string lack = fmt::format("the pool is short of about {} relay{}", shortfall.relays,
                                       shortfall.relays == 1 ? "" : "s");
  if (shortfall.subscribers == 0) return lack + ", so the tree has less to spare than planned";
  return fmt::format("{}, so nodes serve {} beyond their fan-out", lack, shortfall.subscribers);
}

}  // namespace fanwire::cascade
