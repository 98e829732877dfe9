// A simulated cascade. The planner's Coordinator, each node's Agent and each subscriber's
// draw_route are the shipped ones. Links and etcd are models: a link is up, or silent until it
// times out.
#pragma once

#include <memory>
#include <random>

#include "cascade/agent.hpp"
#include "cascade/coordinator.hpp"
#include "cascade/topology.hpp"

namespace fanwire::cascade {

enum class Fault : std::uint8_t {
  none,
  crash,      ///< Or a hang, or a pulled cable: silence towards etcd and everyone else.
  shut_down,  ///< It asks to be replaced first.
  deaf,       ///< It keeps its lease, and no datagram gets in or out.
  mute,       ///< It keeps its lease and its upstream, and its children hear nothing.
  no_etcd,    ///< It relays on, but cannot reach etcd.
  stuck,      ///< It takes no more messages, and says that all is well.
};

class World {
 public:
  static constexpr std::chrono::milliseconds step{125};
  static constexpr std::chrono::milliseconds failover{375};

  struct Tally {
    Span longest_outage = {};  ///< Of any subscriber that had been receiving.
    std::uint64_t loops = 0;   ///< That a relay would have closed, had its link not refused.
    std::uint32_t origin_relays_max = 0;
    std::uint64_t carries = 0;
    std::uint64_t drops = 0;
    std::uint64_t dropped_with_children = 0;
    std::uint64_t moves = 0;  ///< Of subscribers, by order.
    std::uint64_t etcd_writes = 0;
    std::uint64_t etcd_reads = 0;  ///< By subscribers.
  };

  World(std::uint64_t seed, std::size_t relays, std::uint32_t fanout);
  ~World();

  void run(Span time);
  /// Runs until `is_whole`, and returns how long that took, or `limit`.
  Span heal(Span limit);

  void add_relay();
  void add_subscribers(std::size_t count);
  void remove_subscribers(std::size_t count);
  void inflict(Address address, Fault fault);
  /// A new planner takes over, with nothing but the stored plans.
  void replace_planner();
  /// The origin's stream is deleted, and made again.
  void recreate_stream() { ++stream_id_; }

  [[nodiscard]] const Plan& plan() const;
  [[nodiscard]] const Entrances& entrances() const { return *entrances_; }
  [[nodiscard]] const Orders& orders_of(Address address) const;
  [[nodiscard]] Topology topology() const { return make_topology("s", cluster_, plan()); }
  /// Every member is well and under its parent, and every subscriber is receiving.
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] std::size_t nodes_over_fanout() const;
  [[nodiscard]] std::size_t journals() const;
  [[nodiscard]] std::size_t subscribers() const noexcept { return subscribers_; }

  std::mt19937_64 random;
  Tally tally;
  std::vector<std::string> log;
  bool etcd_up = true;
  std::uint64_t messages_per_step = 1000;

 private:
  class Host;
  struct Subscriber {
    std::shared_ptr<const Entrances> known = {};
    std::vector<Address> route = {};  // Yet to try.
    Time last_fed = {};
  };

  [[nodiscard]] Host& host(Address address) const;
  void advance();
  void seek(Subscriber subscriber);
  void run_planner();

  Time now_ = Time() + std::chrono::hours(1);
  Pacing pacing_;
  std::uint32_t fanout_;
  std::uint64_t stream_id_ = 1;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::vector<Subscriber> seeking_;
  std::size_t subscribers_ = 0;

  Cluster cluster_;
  Plans plans_;
  std::shared_ptr<const Entrances> entrances_;
  std::optional<Coordinator> coordinator_;
  Time planner_starts_ = {};
};

}  // namespace fanwire::cascade
