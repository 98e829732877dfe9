// The small pure parts. simulation_test.cpp runs them together.
#include <gmock/gmock.h>

#include <fstream>

#include "addresses.hpp"
#include "cascade/agent.hpp"
#include "cascade/damper.hpp"
#include "cascade/pool_folder.hpp"
#include "cascade/routes.hpp"
#include "fake_plane.hpp"
#include "fanwire/engine.hpp"
#include "scratch_dir.hpp"

namespace fanwire::cascade {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Damping : public ::testing::Test {
 protected:
  std::uint64_t hold(std::uint64_t value, Span time) {
    std::uint64_t held = 0;
    for (const Time end = now_ + time; now_ < end; now_ += tick) held = damper_.follow(value, now_);
    return held;
  }

 private:
  Time now_ = Time() + 1h;
  Damper damper_{Pacing(), 100};
};

TEST_F(Damping, rises_only_to_what_outlasts_a_dead_nodes_report) {
  EXPECT_EQ(hold(200, 2750ms), 100);
  EXPECT_EQ(hold(150, 1s), 150);
}

TEST_F(Damping, ignores_demand_that_comes_and_goes) {
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(hold(0, 9s), 100);
    EXPECT_EQ(hold(100, 1s), 100);
  }
}

TEST_F(Damping, falls_far_soon_and_a_little_late) {
  EXPECT_EQ(hold(50, 11s), 50);
  EXPECT_EQ(hold(49, 29s), 50);
  EXPECT_EQ(hold(49, 2s), 49);
}

TEST(routes, subscribers_draw_relays_by_their_room_and_end_with_the_origin) {
  const Entrances entrances{the_origin, {{node_at(1), 30}, {node_at(2), 10}, {node_at(3), 0}}};
  std::mt19937_64 random(1);
  int roomy_first = 0;
  for (int i = 0; i < 1000; ++i) {
    const std::vector<Address> route = draw_route(entrances, random);
    ASSERT_THAT(route, ::testing::ElementsAre(::testing::_, ::testing::_, node_at(3), the_origin));
    roomy_first += route[0] == node_at(1);
  }
  EXPECT_NEAR(roomy_first, 750, 50);
}

TEST(agent, starts_afresh_once_its_copy_has_long_been_unrelated_to_its_upstreams) {
  FakePlane plane;
  Agent agent(plane, {}, {}, {}, [](std::string_view) {});
  agent.receive(
      {{"s", {.stream_id = 1, .tier = 1, .upstreams = {the_origin}, .has_parent = true}}});
  const Time start = Time() + 1h;
  agent.act(start, true);
  plane.set("s", {.stream_id = 1, .unrelated = true, .upstream = the_origin});
  for (const Span time : {1s, 2s}) agent.act(start + time, true);
  EXPECT_EQ(plane.drops(), 0);
  agent.act(start + 3s, true);
  EXPECT_EQ(plane.drops(), 1);
  EXPECT_TRUE(plane.figures("s").flowing);
}

TEST(pool_folder, deletes_what_a_relay_left_and_never_a_stream_of_anothers) {
  const ScratchDir dir;
  std::filesystem::create_directory(dir.path() / "mine");
  std::ofstream(dir.path() / "mine" / "data") << "precious";
  FakePlane plane;
  const Log quiet = [](std::string_view) {};
  {
    PoolFolder folder(dir.path(), plane, quiet);
    EXPECT_THAT([&] { folder.carry("mine", {the_origin}); },
                ThrowsMessage<Error>(HasSubstr("not the pool's")));
    EXPECT_THAT([&] { PoolFolder(dir.path(), plane, quiet); },
                ThrowsMessage<Error>(HasSubstr("another relay")));
    folder.carry("released", {the_origin});
    folder.carry("left", {the_origin});
    folder.carry("taken-over", {the_origin});
    folder.drop("released");
    EXPECT_FALSE(exists(dir.path() / "released"));
    EXPECT_TRUE(exists(dir.path() / "left"));
  }
  Engine({.dir = dir.path()}).open("taken-over", {.segment_bytes = segment_bytes_min});
  const PoolFolder successor(dir.path(), plane, quiet);
  EXPECT_TRUE(has_stream("taken-over", dir.path()));
  EXPECT_FALSE(exists(dir.path() / "left"));
  EXPECT_TRUE(exists(dir.path() / "mine" / "data"));
}

}  // namespace
}  // namespace fanwire::cascade
