// A stream's tree as it is now.
#pragma once

#include <optional>

#include "cascade/etcd_options.hpp"
#include "cascade/records.hpp"

namespace fanwire::cascade {

struct Topology {
  struct Node {
    enum class State : std::uint8_t {
      live,
      starting,
      cut_off,  ///< It hears no live upstream, or cannot journal.
      draining,
      lost,  ///< Its lease has ended.
    };
    Address address = {};
    State state = State::lost;
    std::optional<Address> parent = {};    ///< As planned.
    std::optional<Address> upstream = {};  ///< In use.
    std::uint32_t subscribers = 0;
    std::uint32_t relays = 0;
    std::uint32_t fanout = 0;
    double load = 0;  ///< From all of its streams. 1 is its fan-out.
    Sequence last_sequence = 0;
    std::uint64_t lag = 0;  ///< Messages behind the origin.
  };

  Node origin = {};
  std::vector<std::vector<Node>> tiers = {};
  std::vector<Node> draining = {};
  std::optional<Address> planner = {};
  std::uint64_t subscribers = 0;
  std::uint64_t bytes_per_second = 0;
  std::size_t idle_relays = 0;  ///< Of the pool, with no stream at all.
  Shortfall shortfall = {};
};

[[nodiscard]] std::string_view describe(Topology::Node::State state);

[[nodiscard]] Topology make_topology(const std::string& stream, const Cluster& cluster,
                                     const Plan& plan);

/// Logs what is malformed. Throws Error if etcd cannot be reached, or knows no such stream.
[[nodiscard]] Topology read_topology(const EtcdOptions& etcd, const std::string& stream,
                                     const Log& log);

}  // namespace fanwire::cascade
