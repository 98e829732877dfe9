// How fast a cascade is planned, and how fast a real one heals.
#include <algorithm>

#include "cascade/coordinator.hpp"
#include "cascade/schema.hpp"
#include "cascade/trial.hpp"
#include "cases.hpp"
#include "harness/settings.hpp"

namespace fanwire::bench {
namespace {

using cascade::Address;
using cascade::Cluster;
using cascade::Topology;
using Clock = std::chrono::steady_clock;

double ns_of(cascade::Span span) { return std::chrono::duration<double, std::nano>(span).count(); }

/// What nodes would report once they had carried out `plan`.
void follow(const cascade::Plan& plan, Cluster& cluster) {
  for (const auto& tier : plan.tiers) {
    for (const cascade::Member& member : tier) {
      const bool is_last = &tier == &plan.tiers.back();
      cluster.nodes.at(member.address).streams["s"].figures = {
          .stream_id = 1,
          .subscribers = is_last ? member.slots : 0,
          .relays = is_last ? 0 : member.slots,
          .flowing = true,
          .upstream = member.parent};
    }
  }
  cluster.nodes.at(plan.origin).streams["s"].figures.subscribers = 0;
}

/// The planner's whole decision, from the reports to every node's orders and the encoded plan: once
/// from nothing, and once after one relay in 200 has died.
Figures plan_for_a_million() {
  constexpr std::uint32_t subscribers = 1'000'000;
  constexpr std::uint32_t relays = 10'000;
  constexpr cascade::Capacity capacity{.fanout = 102};
  const auto address = [](std::uint32_t index) { return Address{0x0A00'0000 + index, 7000}; };
  Cluster cluster{.origins = {{"s", {address(0)}}}};
  cluster.nodes[address(0)] = {
      cascade::Report::Role::origin,
      capacity,
      {{"s", {{.stream_id = 1, .subscribers = subscribers, .flowing = true}}}}};
  for (std::uint32_t index = 1; index <= relays; ++index)
    cluster.nodes[address(index)].capacity = capacity;

  cascade::Coordinator coordinator({}, {}, [](std::string_view) {});
  const auto decide = [&] {
    const cascade::Time start = Clock::now();
    const cascade::Plan& plan = coordinator.decide(cluster, start).plans.at("s");
    const std::string stored = encode(plan);
    const double time_ns = ns_of(Clock::now() - start);
    if (describe_tiers(cascade::decode<cascade::Plan>(stored)) != "2, 97, 9804")
      throw Error("the plan is wrong");
    follow(plan, cluster);
    return time_ns;
  };
  const double first_ns = decide();
  for (std::uint32_t index = 200; index <= relays; index += 200)
    cluster.nodes.erase(address(index));
  return {{"first_ns", first_ns}, {"again_ns", decide()}};
}

/// The worst over the death of a relay in each tier, and then of the planner.
Figures heal(const std::filesystem::path& dir, int signal) {
  constexpr std::size_t tiers = 3;
  const std::size_t deaths = std::min<std::size_t>(scaled(tiers + 1), tiers + 1);
  cli::Trial trial({FANWIRE_BINARY, dir, 14 + deaths});
  cli::Trial::Repair worst;
  for (std::size_t death = 0; death < deaths; ++death) {
    const Topology tree = trial.wait_until_whole();
    const auto children = [](const Topology::Node& node) { return node.relays + node.subscribers; };
    const Address victim = death < tiers ? std::ranges::max(tree.tiers[death], {}, children).address
                                         : tree.planner.value();
    const cli::Trial::Repair repair = trial.strike(victim, signal);
    worst = {std::max(worst.pause, repair.pause), std::max(worst.replaced, repair.replaced)};
  }
  trial.finish();
  return {{"pause_ns", ns_of(worst.pause)}, {"replaced_ns", ns_of(worst.replaced)}};
}

Figures heal_round(int signal) {
  Round round(sustained_round_limit);
  round.start("cascade", [&] { return heal(round.dir(), signal); });
  return round.finish();
}

}  // namespace

void add_cascade_cases(Catalog& catalog) {
  catalog.add("cascade/plan/fanwire", plan_for_a_million);
  catalog.add("cascade/heal-killed/fanwire", [] { return heal_round(SIGKILL); });
  catalog.add("cascade/heal-silent/fanwire", [] { return heal_round(SIGSTOP); });
}

}  // namespace fanwire::bench
