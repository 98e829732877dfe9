#include "cascade/planner.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "addresses.hpp"

namespace fanwire::cascade {
namespace {

using ::testing::ElementsAre;
using Demands = std::map<std::string, Demand>;
using Pool = std::vector<PoolNode>;

Pool pool_of(std::size_t count, std::uint32_t fanout) {
  Pool pool;
  for (std::size_t i = 1; i <= count; ++i) pool.push_back({node_at(i), {fanout}});
  return pool;
}

Demand demand_of(std::uint64_t subscribers, std::uint32_t fanout, std::uint32_t spare = 0) {
  return {.origin = the_origin,
          .origin_capacity = {fanout},
          .subscribers = subscribers,
          .spare = spare};
}

Plan plan_for(const Demand& demand, const Pool& pool, const Plan& previous = {}) {
  return make_plans({{"s", demand}}, pool, {{"s", previous}}).at("s");
}

std::map<Address, Address> parents_in(const Plan& plan) {
  std::map<Address, Address> parents;
  for (const auto& tier : plan.tiers) {
    for (const Member& member : tier) parents[member.address] = member.parent;
  }
  return parents;
}

/// Relays of both plans that have another parent.
std::size_t moved(const Plan& before, const Plan& after) {
  const auto was = parents_in(before);
  return static_cast<std::size_t>(std::ranges::count_if(parents_in(after), [&](const auto& entry) {
    return was.contains(entry.first) && was.at(entry.first) != entry.second;
  }));
}

std::size_t joined(const Plan& before, const Plan& after) {
  const auto was = parents_in(before);
  return static_cast<std::size_t>(std::ranges::count_if(
      parents_in(after), [&](const auto& entry) { return !was.contains(entry.first); }));
}

TEST(tier_sizes, divides_by_the_fanout_up_to_a_tier_of_one) {
  EXPECT_THAT(tier_sizes(1000, 10), ElementsAre(1, 10, 100));
  EXPECT_THAT(tier_sizes(1000, 10, 2), ElementsAre(3, 10, 100));
  EXPECT_THAT(tier_sizes(27, 3), ElementsAre(1, 3, 9));
  EXPECT_THAT(tier_sizes(28, 3), ElementsAre(1, 2, 4, 10));
  EXPECT_THAT(tier_sizes(1, 2), ElementsAre(1));
  EXPECT_EQ(tier_sizes(demand_max, 2).size(), 30);
}

TEST(capacity, the_lower_limit_holds_and_a_fifth_of_the_bandwidth_is_kept) {
  EXPECT_EQ(fanout_at({}, 1000), fanout_default);
  EXPECT_EQ(fanout_at({.bytes_per_second = 100'000}, 1000), 80);
  EXPECT_EQ(fanout_at({.fanout = 7, .bytes_per_second = 100'000}, 1000), 7);
  EXPECT_EQ(fanout_at({.bytes_per_second = 1 << 30}, 0), fanout_max);
  for (const std::uint32_t fanout : {2U, 3U, 999'983U, fanout_max}) {
    EXPECT_EQ(slots_left(0, fanout), fanout);
    EXPECT_EQ(slots_left(share_of(fanout - 1, fanout), fanout), 1);
  }
}

TEST(planner, uses_no_relay_while_the_origin_is_enough) {
  EXPECT_EQ(describe_tiers(plan_for(demand_of(3, 3), pool_of(20, 3))), "no relays");
  EXPECT_EQ(describe_tiers(plan_for(demand_of(4, 3), pool_of(20, 3))), "2, 2");
  EXPECT_EQ(describe_tiers(plan_for(demand_of(4, 3), pool_of(20, 100))), "2");
}

TEST(planner, keeps_two_relays_in_the_first_tier_or_as_many_as_asked_and_the_origin_feeds) {
  EXPECT_EQ(describe_tiers(plan_for(demand_of(27, 3), pool_of(20, 3))), "2, 3, 9");
  EXPECT_EQ(describe_tiers(plan_for(demand_of(1000, 10, 2), pool_of(200, 10))), "3, 10, 100");
  EXPECT_EQ(describe_tiers(plan_for(demand_of(27, 3, 9), pool_of(40, 3))), "3, 3, 9");
}

TEST(planner, takes_the_least_loaded_and_the_doubted_last) {
  Pool pool = pool_of(5, 10);
  pool[0].load = pool[3].load = whole_node / 2;
  Demand demand = demand_of(5, 3);
  demand.standings[node_at(2)].trust = Standing::Trust::doubted;
  EXPECT_THAT(parents_in(plan_for(demand, pool)),
              ElementsAre(::testing::Key(node_at(3)), ::testing::Key(node_at(5))));
}

TEST(planner, derives_each_fanout_from_bandwidth_and_rate) {
  Pool pool = pool_of(200, 0);
  for (PoolNode& node : pool) node.capacity.bytes_per_second = 125'000'000;
  Demand demand = demand_of(1000, 10);
  demand.bytes_per_second = 10'000'000;
  EXPECT_EQ(describe_tiers(plan_for(demand, pool)), "2, 10, 100");
  demand.bytes_per_second = 1'000'000;
  EXPECT_EQ(describe_tiers(plan_for(demand, pool)), "2, 10");
}

TEST(planner, lets_one_node_serve_two_streams_at_different_tiers) {
  Demands demands{{"a", demand_of(20, 2)}, {"b", demand_of(8, 2)}};
  demands["b"].origin = node_at(99);
  const Plans plans = make_plans(demands, pool_of(4, 10), {});
  ASSERT_EQ(describe_tiers(plans.at("a")), "2, 2");
  ASSERT_EQ(describe_tiers(plans.at("b")), "2");
  // Those above the last tier of a are the last tier of b.
  EXPECT_EQ(plans.at("a").tiers[0][0].address, plans.at("b").tiers[0][0].address);
  EXPECT_EQ(plans.at("b").shortfall, Shortfall());
}

TEST(planner, a_small_pool_gives_up_spares_then_the_first_tier_then_reports_subscribers) {
  const auto with = [](std::size_t relays) {
    const Plan plan = plan_for(demand_of(27, 3), pool_of(relays, 3));
    return std::tuple(describe_tiers(plan), plan.shortfall.relays, plan.shortfall.subscribers);
  };
  EXPECT_EQ(with(14), std::tuple("2, 3, 9", 0, 0));
  EXPECT_EQ(with(13), std::tuple("1, 3, 9", 1, 0));
  EXPECT_EQ(with(12), std::tuple("3, 9", 2, 0));
  EXPECT_EQ(with(8), std::tuple("2, 6", 6, 9));
  EXPECT_EQ(with(3), std::tuple("3", 11, 18));
  EXPECT_EQ(with(0), std::tuple("no relays", 14, 24));
}

TEST(planner, growing_by_a_tier_moves_only_the_old_first_tier) {
  const Pool pool = pool_of(30, 3);
  const Plan small = plan_for(demand_of(27, 3), pool);
  const Plan large = plan_for(demand_of(28, 3), pool, small);
  EXPECT_EQ(describe_tiers(large), "2, 2, 4, 10");
  EXPECT_EQ(joined(small, large), 4);
  EXPECT_EQ(moved(small, large), 2);
}

TEST(planner, shrinking_releases_those_with_the_fewest_subscribers) {
  const Pool pool = pool_of(30, 3);
  const Plan large = plan_for(demand_of(27, 3), pool);
  Demand demand = demand_of(6, 3);
  const Address a = large.tiers.back()[4].address;
  const Address b = large.tiers.back()[7].address;
  demand.standings[a] = demand.standings[b] = {.carries = true, .subscribers = 3};
  const Plan small = plan_for(demand, pool, large);
  ASSERT_EQ(describe_tiers(small), "2, 2");
  EXPECT_EQ(small.tiers[1][0].address, a);
  EXPECT_EQ(small.tiers[1][1].address, b);
  EXPECT_EQ(joined(large, small), 0);
}

/// Worked out anew, in floating point, so that it shares nothing with the planner's own accounts.
void expect_sound(const Plans& plans, const Demands& demands, const Pool& pool) {
  std::map<Address, Capacity> capacities;
  for (const PoolNode& node : pool) capacities[node.address] = node.capacity;
  std::map<Address, double> used;
  for (const auto& [stream, plan] : plans) {
    const Demand& demand = demands.at(stream);
    const auto parents = parents_in(plan);
    ASSERT_EQ(parents.size(), plan.relays()) << "a node has two places";
    std::map<Address, std::uint32_t> children;
    for (const auto& [address, parent] : parents) ++children[parent];
    std::uint64_t seated = plan.tiers.empty() ? plan.origin_slots : 0;
    for (std::size_t depth = 0; depth < plan.tiers.size(); ++depth) {
      for (const Member& member : plan.tiers[depth]) {
        Address above = member.address;
        for (std::size_t hop = 0; hop <= depth; ++hop) above = parents.at(above);
        ASSERT_EQ(above, demand.origin) << "a loop";
        ASSERT_TRUE(capacities.contains(member.address)) << "a node that has gone";
        used[member.address] +=
            1.0 * member.slots / fanout_at(capacities[member.address], demand.bytes_per_second);
        if (depth + 1 == plan.tiers.size()) {
          seated += member.slots;
        } else {
          ASSERT_EQ(member.slots, children[member.address]);
        }
      }
      ASSERT_TRUE(plan.tiers[depth].size() >= 2 || plan.shortfall.relays != 0);
    }
    ASSERT_LE(std::max(children[demand.origin], plan.origin_slots), demand.origin_capacity.fanout);
    ASSERT_EQ(seated + plan.shortfall.subscribers, demand.subscribers);
    ASSERT_TRUE(plan.shortfall.subscribers == 0 || plan.shortfall.relays != 0);
  }
  for (const auto& [address, share] : used) ASSERT_LE(share, 1.000001) << to_string(address);
}

TEST(planner_property, random_pools_and_failures_keep_capacity_form_no_loop_and_come_to_rest) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto from = [&](unsigned low, unsigned high) {
      return std::uniform_int_distribution(low, high)(random);
    };
    std::size_t next = 100;
    const auto new_node = [&] {
      return PoolNode{node_at(next++),
                      from(0, 3) == 0 ? Capacity{.bytes_per_second = from(1000, 30'000)}
                                      : Capacity{from(2, 14)},
                      whole_node / 100 * from(0, 60)};
    };
    Pool pool(from(0, 90));
    std::ranges::generate(pool, new_node);
    Demands demands;
    for (unsigned stream = from(1, 3); stream > 0; --stream) {
      demands[std::to_string(stream)] = {
          node_at(stream), {from(2, 8)}, from(0, 200), from(500, 3000), from(0, 3)};
    }
    Plans plans;
    for (int round = 0; round < 6; ++round) {
      int passes = 0;
      for (bool changed = true; changed; ++passes) {
        ASSERT_LT(passes, 12) << "it flaps";
        const Plans before = std::exchange(plans, make_plans(demands, pool, plans));
        ASSERT_NO_FATAL_FAILURE(expect_sound(plans, demands, pool));
        changed = plans != before;
      }
      std::erase_if(pool, [&](const PoolNode&) { return from(0, 9) == 0; });
      std::generate_n(std::back_inserter(pool), from(0, 6), new_node);
      if (from(0, 1) == 0) demands.begin()->second.subscribers = from(0, 200);
    }
  }
}

TEST(planner_property, failures_bring_in_one_node_each_and_move_only_their_children) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto fanout = static_cast<std::uint32_t>(2 + random() % 9);
    const Demand demand = demand_of(fanout + 1 + random() % 200, fanout, seed % 3);
    Pool pool = pool_of(400, fanout);
    Plan plan = plan_for(demand, pool);
    for (int round = 0; round < 4; ++round) {
      const auto parents = parents_in(plan);
      std::set<Address> dead;
      for (const auto& [address, parent] : parents) {
        if (random() % 10 == 0) dead.insert(address);
      }
      std::erase_if(pool, [&](const PoolNode& node) { return dead.contains(node.address); });
      const Plan before = std::exchange(plan, plan_for(demand, pool, plan));
      ASSERT_EQ(describe_tiers(plan), describe_tiers(before));
      ASSERT_EQ(joined(before, plan), dead.size());
      ASSERT_EQ(moved(before, plan), std::ranges::count_if(parents, [&](const auto& entry) {
                  return !dead.contains(entry.first) && dead.contains(entry.second);
                }));
    }
  }
}

}  // namespace
}  // namespace fanwire::cascade
