#include "cascade/balancer.hpp"

#include <algorithm>
#include <queue>

namespace fanwire::cascade {
namespace {

struct Seat {
  Address address;
  std::uint64_t count;
  std::uint64_t quota;

  /// The emptiest is the greatest.
  bool operator<(const Seat& other) const {
    return std::pair((count + 1) * other.quota, address) >
           std::pair((other.count + 1) * quota, other.address);
  }
};

/// What a small pool cannot seat is shared in proportion.
AddressMap<std::uint64_t> quotas_of(const Plan& plan) {
  if (plan.tiers.empty()) return {{plan.origin, demand_max}};
  const std::uint64_t seated = std::max<std::uint64_t>(plan.demand - plan.shortfall.subscribers, 1);
  AddressMap<std::uint64_t> quotas;
  for (const Member& member : plan.tiers.back()) {
    quotas[member.address] = (member.slots * plan.demand + seated - 1) / seated;
  }
  return quotas;
}

}  // namespace

std::map<Address, std::vector<Quota>> balance(const Plan& plan, const Survey& survey,
                                              const std::vector<Source>& sources) {
  const AddressMap<std::uint64_t> quotas = quotas_of(plan);
  std::priority_queue<Seat> seats;
  for (const auto& [address, quota] : quotas) {
    if (quota != 0 && survey.is_ready(address)) {
      seats.push({address, survey.at(address)->figures().subscribers, quota});
    }
  }

  std::map<Address, std::vector<Quota>> moves;
  for (const Source& source : sources) {
    const Carrier& carrier = *survey.at(source.address);
    std::uint64_t excess = carrier.figures().subscribers;
    const std::uint64_t* quota = find_in(quotas, source.address);
    if (quota != nullptr) excess -= std::min(excess, *quota);
    const bool only_probes = quota != nullptr && carrier.load <= whole_node;
    std::map<Address, std::uint32_t> sent;
    for (; excess > 0 && !seats.empty(); --excess) {
      Seat seat = seats.top();
      if (seat.count >= (only_probes ? 1 : seat.quota) && !source.urgent) break;
      seats.pop();
      ++seat.count;
      ++sent[seat.address];
      seats.push(seat);
    }
    for (const auto& [address, count] : sent) moves[source.address].push_back({address, count});
  }
  return moves;
}

}  // namespace fanwire::cascade
