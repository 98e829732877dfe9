#include "cascade/routes.hpp"

#include <algorithm>

namespace fanwire::cascade {
namespace {

constexpr std::size_t siblings_listed = 3;
constexpr std::size_t entrances_max = 64;

}  // namespace

Routes::Routes(const Plan& plan, const Survey& survey) : plan_(plan), survey_(survey) {
  for (std::size_t depth = 0; depth + 1 < plan.tiers.size(); ++depth) {
    std::vector<Address>& ring = rings_.emplace_back();
    for (const Member& member : plan.tiers[depth]) {
      if (survey.has_copy(member.address)) ring.push_back(member.address);
    }
    std::ranges::sort(ring, {}, AddressHash());
  }
}

void Routes::fill(Order& order, std::size_t depth, const Member& member) const {
  order.has_parent = depth == 0 || survey_.is_ready(member.parent);
  if (depth >= 1 && survey_.has_copy(member.parent)) order.upstreams.push_back(member.parent);
  if (depth >= 1) add_from(depth - 1, siblings_listed, member, order);
  if (depth >= 2) add_from(depth - 2, 1, member, order);
  order.upstreams.push_back(plan_.origin);
}

void Routes::add_from(std::size_t depth, std::size_t count, const Member& member,
                      Order& order) const {
  const std::vector<Address>& ring = rings_[depth];
  const auto start = static_cast<std::size_t>(
      std::ranges::lower_bound(ring, AddressHash()(member.address), {}, AddressHash()) -
      ring.begin());
  for (std::size_t step = 0; step < ring.size() && count > 0; ++step) {
    const Address address = ring[(start + step) % ring.size()];
    if (address == member.parent) continue;
    order.upstreams.push_back(address);
    --count;
  }
}

Entrances make_entrances(const Plan& plan, const Survey& survey) {
  Entrances entrances{.origin = plan.origin};
  if (plan.tiers.empty()) return entrances;
  std::vector<Quota>& relays = entrances.relays;
  // While the origin is away none is ready, and they are still the place to wait for it.
  const bool any_ready = std::ranges::any_of(
      plan.tiers.back(), [&](const Member& member) { return survey.is_ready(member.address); });
  for (const Member& member : plan.tiers.back()) {
    if (!(any_ready ? survey.is_ready(member.address) : survey.has_copy(member.address))) continue;
    const Carrier& carrier = *survey.at(member.address);
    relays.push_back({member.address, slots_left(carrier.load, carrier.fanout)});
  }
  std::ranges::sort(relays, {}, [](const Quota& relay) {
    return std::pair(~relay.count, AddressHash()(relay.address));
  });
  if (relays.size() > entrances_max) relays.resize(entrances_max);
  return entrances;
}

std::vector<Address> draw_route(const Entrances& entrances, std::mt19937_64& random) {
  // Each relay runs a race at the speed of its room. Full ones crawl, and so come last, shuffled.
  constexpr double crawl = 1e-6;
  std::vector<std::pair<double, Address>> finishes;
  finishes.reserve(entrances.relays.size());
  for (const Quota& relay : entrances.relays) {
    finishes.emplace_back(std::exponential_distribution(relay.count + crawl)(random),
                          relay.address);
  }
  const std::size_t count = std::min(finishes.size(), siblings_listed + 1);
  std::ranges::partial_sort(finishes, finishes.begin() + static_cast<std::ptrdiff_t>(count));
  std::vector<Address> route;
  route.reserve(count + 1);
  for (std::size_t i = 0; i < count; ++i) route.push_back(finishes[i].second);
  route.push_back(entrances.origin);
  return route;
}

}  // namespace fanwire::cascade
