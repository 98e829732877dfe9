// Nodes on real etcd, with no messages. tests/cli/cascade_test.py has the whole.
#include "cascade/node.hpp"

#include "addresses.hpp"
#include "cascade/finder.hpp"
#include "cascade/office.hpp"
#include "cascade/topology.hpp"
#include "etcd_fixture.hpp"
#include "fake_plane.hpp"

namespace fanwire::cascade {
namespace {

class Nodes : public WithEtcd {
 protected:
  NodeOptions options_of(std::size_t index) {
    return {.etcd = patient(server.client()),
            .address = node_at(index),
            .capacity = {index == 0 ? 3U : 10U},
            .log = log()};
  }
  Log log() {
    return [this](std::string_view line) {
      const std::lock_guard lock(mutex_);
      logged_.append(line).append("\n");
    };
  }
  bool logs(std::string_view part) {
    return eventually([&] {
      const std::lock_guard lock(mutex_);
      return logged_.find(part) != std::string::npos;
    });
  }

  /// Node 0 is the origin, with five subscribers.
  void start(std::size_t index) {
    NodeOptions options = options_of(index);
    if (index == 0) {
      options.origins = {"s"};
      planes[0].set("s", {.stream_id = 1, .subscribers = 5});
    }
    nodes[index] = std::make_unique<Node>(options, planes[index]);
    nodes[index]->start();
  }

  std::vector<std::size_t> live_relays() {
    std::vector<std::size_t> live;
    for (const auto& tier : read_topology(patient(server.client()), "s", log()).tiers) {
      for (const Topology::Node& node : tier) {
        if (node.state == Topology::Node::State::live) live.push_back(index_of(node.address));
      }
    }
    return live;
  }
  bool tree_becomes(const std::vector<std::size_t>& relays) {
    return eventually([&] { return live_relays() == relays; });
  }
  void start_tree() {
    for (std::size_t index : {0UL, 1UL, 2UL}) start(index);
    ASSERT_TRUE(tree_becomes({1, 2}));
  }

 private:
  std::mutex mutex_;
  std::string logged_;

 public:
  std::map<std::size_t, FakePlane> planes;
  std::map<std::size_t, std::unique_ptr<Node>> nodes;
};

TEST_F(Nodes, a_second_origin_is_refused_until_the_first_has_gone) {
  NodeOptions first = options_of(0);
  first.origins = {"s"};
  first.lease = 600s;
  nodes[0] = std::make_unique<Node>(first, planes[0]);
  NodeOptions second = options_of(9);
  second.origins = {"other", "s"};
  second.lease = 1s;
  EXPECT_THAT([&] { Node(second, planes[9]); },
              ThrowsMessage<Error>(HasSubstr("'s' already has an origin, at 127.1.0.0:7000")));
  EXPECT_TRUE(eventually([&] { return get("origins/other").revision == 0; }));
  nodes.erase(0);
  second.lease = 600s;
  const Node successor(second, planes[9]);
  EXPECT_EQ(Finder(second.etcd, "s").origin(), "127.1.0.9:7000");
}

TEST_F(Nodes, the_planners_successor_replaces_it_and_a_finder_learns_of_that) {
  EXPECT_THAT([&] { Finder(patient(server.client()), "s"); },
              ThrowsMessage<Error>(HasSubstr("no origin has announced")));
  ASSERT_NO_FATAL_FAILURE(start_tree());
  const Finder finder(patient(server.client()), "s");
  start(3);
  std::size_t planner = 0;
  ASSERT_TRUE(eventually([&] {
    for (const auto& [index, node] : nodes) {
      if (node->counters().at("cascade_is_planner") == 1) planner = index;
    }
    return planner != 0;
  }));
  nodes.erase(planner);
  std::vector<std::size_t> others{1, 2, 3};
  std::erase(others, planner);
  EXPECT_TRUE(tree_becomes(others));
  const auto knows_the_others = [&] {
    return ::testing::Value(
        finder.addresses(),
        ::testing::UnorderedElementsAre(to_string(node_at(others[0])),
                                        to_string(node_at(others[1])), to_string(the_origin)));
  };
  EXPECT_TRUE(eventually(knows_the_others));
  server.member().kill_now();
  EXPECT_TRUE(knows_the_others());
}

TEST_F(Nodes, malformed_plans_are_logged_ignored_and_written_again) {
  ASSERT_NO_FATAL_FAILURE(start_tree());
  for (const std::string key : {"plans/s", "orders/127.1.0.1:7000", "entrances/s"}) {
    put(key, R"({"version": 1, "tiers": 7)");
    EXPECT_TRUE(logs("malformed " + key));
    EXPECT_TRUE(eventually([&] { return get(key).value.ends_with("\"version\":1}"); }));
  }
  EXPECT_TRUE(logs("the last good one stays"));
  EXPECT_TRUE(tree_becomes({1, 2}));
  EXPECT_EQ(planes[1].drops() + planes[2].drops(), 0);
}

TEST_F(Nodes, the_tree_outlives_an_etcd_that_lost_all_its_data) {
  ASSERT_NO_FATAL_FAILURE(start_tree());
  server.member().kill_now();
  EXPECT_TRUE(logs("data flows on"));
  std::filesystem::remove_all(dir.path() / "etcd0");
  server.start();
  server.wait_until_ready();
  ASSERT_TRUE(eventually([&] { return get("origins/s").revision != 0; }));
  EXPECT_TRUE(tree_becomes({1, 2}));
  EXPECT_EQ(planes[1].drops() + planes[2].drops(), 0);
}

TEST_F(Nodes, a_planner_that_was_deposed_without_knowing_it_changes_nothing) {
  start(0);
  const Pacing quick{.lease = 100ms};
  const Office deposed(etcd, put("planner", "first"), quick, log());
  ASSERT_TRUE(eventually([&] { return get("plans/s").revision != 0; }));
  const Revision term = put("planner", "second");
  put("plans/s", "not yours to mend");
  ASSERT_TRUE(logs("malformed plans/s"));
  std::this_thread::sleep_for(500ms);
  EXPECT_EQ(get("plans/s").value, "not yours to mend");

  const Office successor(etcd, term, quick, log());
  EXPECT_TRUE(eventually([&] { return get("plans/s").value.starts_with('{'); }));
}

}  // namespace
}  // namespace fanwire::cascade
