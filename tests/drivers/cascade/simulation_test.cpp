#include <fmt/core.h>
#include <gmock/gmock.h>

#include "addresses.hpp"
#include "world.hpp"

namespace fanwire::cascade {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::HasSubstr;

double seconds(Span span) { return std::chrono::duration<double>(span).count(); }

void settle(World& world, std::size_t subscribers) {
  world.add_subscribers(subscribers);
  world.run(10s);
  ASSERT_TRUE(world.is_whole());
  ASSERT_EQ(world.nodes_over_fanout(), 0);
  ASSERT_EQ(world.topology().subscribers, world.subscribers());
}

Address some_member(World& world, std::size_t depth) {
  const std::vector<Member>& tier = world.plan().tiers.at(depth);
  return tier[world.random() % tier.size()].address;
}

TEST(simulation, each_fault_at_each_tier_is_healed_within_five_seconds_by_one_new_relay) {
  for (const Fault fault :
       {Fault::crash, Fault::shut_down, Fault::deaf, Fault::mute, Fault::no_etcd}) {
    for (unsigned seed = 0; seed < 30; ++seed) {
      SCOPED_TRACE(fmt::format("fault {}, seed {}", static_cast<int>(fault), seed));
      World world(seed, 20, 3);
      ASSERT_NO_FATAL_FAILURE(settle(world, 27));
      ASSERT_EQ(describe_tiers(world.plan()), "2, 3, 9");
      world.tally = {};
      const Address victim = some_member(world, seed % 3);
      world.inflict(victim, fault);
      ASSERT_LT(seconds(world.heal(20s)), 5);
      // It can be drained only once it hears of that.
      if (fault == Fault::no_etcd) world.inflict(victim, Fault::none);
      world.run(8s);
      ASSERT_EQ(describe_tiers(world.plan()), "2, 3, 9");
      ASSERT_EQ(world.nodes_over_fanout(), 0);
      ASSERT_EQ(world.tally.carries, 1);
      ASSERT_EQ(world.tally.loops, 0);
      ASSERT_LE(seconds(world.tally.longest_outage),
                fault == Fault::shut_down || fault == Fault::no_etcd ? 0.125 : 1);
    }
  }
}

TEST(simulation, a_relay_that_is_stuck_and_says_nothing_is_replaced_and_not_those_below_it) {
  for (unsigned depth = 0; depth < 3; ++depth) {
    World world(depth, 20, 3);
    ASSERT_NO_FATAL_FAILURE(settle(world, 27));
    world.tally = {};
    world.inflict(some_member(world, depth), Fault::stuck);
    EXPECT_LT(seconds(world.heal(30s)), 12);
    EXPECT_THAT(world.log, Contains(HasSubstr("messages that it does not take")));
    EXPECT_EQ(world.tally.carries, 1);
  }
}

TEST(simulation, a_mute_relay_is_found_even_if_its_siblings_have_room_for_its_subscribers) {
  World world(1, 10, 100);
  ASSERT_NO_FATAL_FAILURE(settle(world, 101));
  world.remove_subscribers(9);
  world.inflict(some_member(world, 1), Fault::mute);
  EXPECT_LT(seconds(world.heal(20s)), 8);
}

TEST(simulation, relays_are_replaced_even_if_all_fail_at_once) {
  World world(1, 10, 3);
  ASSERT_NO_FATAL_FAILURE(settle(world, 6));
  for (const auto& tier : world.plan().tiers) {
    for (const Member& member : tier) world.inflict(member.address, Fault::deaf);
  }
  EXPECT_LT(seconds(world.heal(20s)), 5);
}

TEST(simulation, relays_that_are_drained_stay_off_the_origin) {
  World world(1, 130, 10);
  ASSERT_NO_FATAL_FAILURE(settle(world, 1000));
  world.tally = {};
  world.remove_subscribers(800);
  world.run(25s);
  EXPECT_EQ(describe_tiers(world.plan()), "2, 2, 20");
  EXPECT_EQ(world.journals(), 24);
  EXPECT_EQ(world.tally.origin_relays_max, 2);
}

TEST(coordinator, relays_keep_a_stream_that_has_lost_its_plan_and_its_origin_while_it_is_wanted) {
  Cluster cluster;
  Figures& figures =
      cluster.nodes[node_at(1)].streams["s"].figures = {.stream_id = 1, .subscribers = 1};
  Coordinator coordinator({}, {}, [](std::string_view) {});
  const auto keeps_at = [&](Span time) {
    return coordinator.decide(cluster, Time() + time).orders.at(node_at(1)).contains("s");
  };
  EXPECT_TRUE(keeps_at(1h));
  EXPECT_TRUE(keeps_at(2h));
  figures.subscribers = 0;
  EXPECT_TRUE(keeps_at(2h + 10s));
  EXPECT_FALSE(keeps_at(3h));
}

TEST(simulation, a_relay_that_only_stalled_keeps_its_place_and_gets_its_children_back) {
  for (unsigned depth = 0; depth < 3; ++depth) {
    World world(depth, 20, 3);
    ASSERT_NO_FATAL_FAILURE(settle(world, 27));
    const Plan before = world.plan();
    const Address stalled = some_member(world, depth);
    world.inflict(stalled, Fault::crash);
    world.run(750ms);
    world.inflict(stalled, Fault::none);
    world.run(10s);
    EXPECT_EQ(world.plan(), before);
    EXPECT_TRUE(world.is_whole());
    EXPECT_EQ(world.nodes_over_fanout(), 0);
  }
}

TEST(simulation, data_flows_while_etcd_is_down_even_if_a_whole_tier_dies) {
  World world(1, 25, 3);
  ASSERT_NO_FATAL_FAILURE(settle(world, 27));
  world.etcd_up = false;
  for (const Member& member : world.plan().tiers[1]) world.inflict(member.address, Fault::crash);
  world.run(30s);
  world.etcd_up = true;
  world.replace_planner();
  EXPECT_LT(seconds(world.heal(20s)), 6);
  EXPECT_LE(seconds(world.tally.longest_outage), 1.5);
}

TEST(simulation, a_new_planner_does_not_take_back_a_relay_that_the_last_found_at_fault) {
  World world(1, 20, 3);
  ASSERT_NO_FATAL_FAILURE(settle(world, 27));
  world.inflict(some_member(world, 2), Fault::mute);
  world.run(10s);
  world.replace_planner();
  world.tally = {};
  world.inflict(some_member(world, 2), Fault::crash);
  world.run(15s);
  EXPECT_EQ(world.tally.carries, 1);
}

TEST(simulation, a_dead_origin_is_not_blamed_on_the_relays) {
  World world(1, 20, 3);
  ASSERT_NO_FATAL_FAILURE(settle(world, 27));
  const Plan before = world.plan();
  const Address leaf = some_member(world, 2);
  const std::vector<Address> upstreams = world.orders_of(leaf).at("s").upstreams;
  world.inflict(the_origin, Fault::mute);
  world.run(8s);
  EXPECT_EQ(world.orders_of(leaf).at("s").upstreams, upstreams);
  EXPECT_EQ(world.entrances().relays.size(), 9);
  world.inflict(the_origin, Fault::none);
  world.run(8s);
  EXPECT_EQ(world.plan().tiers, before.tiers);
  EXPECT_TRUE(world.is_whole());
}

TEST(simulation, relays_start_afresh_on_a_stream_that_was_made_again) {
  World world(1, 20, 3);
  ASSERT_NO_FATAL_FAILURE(settle(world, 27));
  world.recreate_stream();
  EXPECT_LT(seconds(world.heal(20s)), 5);
  EXPECT_GE(world.tally.drops, 14);
}

TEST(simulation, the_tree_follows_demand_without_flapping_and_drains_before_it_releases) {
  World world(1, 40, 3);
  ASSERT_NO_FATAL_FAILURE(settle(world, 3));
  EXPECT_EQ(world.journals(), 0);
  ASSERT_NO_FATAL_FAILURE(settle(world, 25));
  EXPECT_EQ(describe_tiers(world.plan()), "2, 2, 4, 10");

  world.tally = {};
  for (int i = 0; i < 20; ++i) {
    world.remove_subscribers(10);
    world.run(4s);
    world.add_subscribers(10);
    world.run(4s);
  }
  EXPECT_EQ(world.tally.carries + world.tally.drops, 0);

  for (const auto& [leaving, tiers, journals] :
       {std::tuple{19UL, "2, 3", 5}, std::tuple{6UL, "no relays", 0}}) {
    world.remove_subscribers(leaving);
    world.run(20s);
    EXPECT_EQ(describe_tiers(world.plan()), tiers);
    EXPECT_EQ(world.journals(), journals);
    EXPECT_EQ(world.nodes_over_fanout(), 0);
  }
  EXPECT_EQ(world.tally.dropped_with_children, 0);
  EXPECT_LE(seconds(world.tally.longest_outage), 0.5);
}

TEST(simulation, a_small_pool_serves_everyone_evenly_says_so_and_grows_when_it_can) {
  World world(1, 8, 3);
  world.add_subscribers(27);
  world.run(15s);
  EXPECT_TRUE(world.is_whole());
  EXPECT_THAT(world.log, Contains(HasSubstr("short of about 6 relays, so nodes serve 9 beyond")));
  const Topology topology = world.topology();
  for (const Topology::Node& node : topology.tiers.back()) EXPECT_LE(node.subscribers, 5);
  world.tally = {};
  world.run(30s);
  EXPECT_EQ(world.tally.moves, 0);

  for (int i = 0; i < 6; ++i) world.add_relay();
  ASSERT_NO_FATAL_FAILURE(settle(world, 0));
  EXPECT_EQ(world.plan().shortfall, Shortfall());
}

TEST(simulation, etcds_load_follows_the_relays_and_not_subscribers_or_messages) {
  const auto writes = [](std::size_t leaves, std::uint32_t fanout, std::uint64_t messages) {
    World world(1, leaves + 10, fanout);
    world.messages_per_step = messages;
    settle(world, leaves * fanout);
    world.tally = {};
    world.run(20s);
    EXPECT_EQ(world.tally.etcd_reads, 0);
    return static_cast<double>(world.tally.etcd_writes);
  };
  const double base = writes(40, 100, 1);
  EXPECT_EQ(base, (40 + 2 + 1) * 10);
  EXPECT_EQ(writes(40, 1000, 1), base);
  EXPECT_EQ(writes(40, 100, 1'000'000), base);
  EXPECT_NEAR(writes(80, 100, 1) / base, 2, 0.1);
}

TEST(simulation, a_hundred_thousand_subscribers_on_a_thousand_relays_with_churn) {
  constexpr std::uint64_t seed = 1;
  constexpr int churn_seconds = 60;
  World world(seed, 1000, 110);
  ASSERT_NO_FATAL_FAILURE(settle(world, 100'000));
  EXPECT_EQ(describe_tiers(world.plan()), "2, 9, 910");

  // In each second, 500 subscribers leave, as many come, and a relay fails and is given back.
  world.tally = {};
  for (int second = 0; second < churn_seconds; ++second) {
    world.remove_subscribers(500);
    world.add_subscribers(500);
    const std::size_t depth = second % 10 == 0 ? 0 : second % 5 == 0 ? 1 : 2;
    const Address victim = some_member(world, depth);
    const auto fault = static_cast<Fault>(1 + world.random() % 4);
    world.inflict(victim, fault);
    world.add_relay();
    if (second == 20) world.replace_planner();
    world.etcd_up = second < 40 || second >= 45;
    world.run(1s);
  }
  const World::Tally churn = world.tally;
  const Span healing = world.heal(30s);
  ASSERT_NO_FATAL_FAILURE(settle(world, 0));
  EXPECT_EQ(world.subscribers(), 100'000);
  EXPECT_EQ(world.plan().shortfall, Shortfall());
  EXPECT_EQ(world.tally.loops, 0);
  EXPECT_EQ(world.tally.dropped_with_children, 0);
  EXPECT_LE(seconds(world.tally.longest_outage), 1.5);
  EXPECT_LE(seconds(healing), 5);
  EXPECT_LE(world.tally.carries, churn_seconds + 5) << "more relays were started than failed";
  EXPECT_LE(churn.etcd_writes / churn_seconds, 2 * 1000);
  fmt::print(
      "seed {}: longest outage {} s; {} relays started for {} faults; each second, {} etcd "
      "writes, {} reads and {} subscribers moved; whole {} s after the last fault\n",
      seed, seconds(world.tally.longest_outage), world.tally.carries, churn_seconds,
      churn.etcd_writes / churn_seconds, churn.etcd_reads / churn_seconds,
      churn.moves / churn_seconds, 1 + seconds(healing));
}

}  // namespace
}  // namespace fanwire::cascade
