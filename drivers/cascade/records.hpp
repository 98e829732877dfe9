// What nodes, the planner and subscribers tell each other through etcd.
#pragma once

#include <chrono>

#include "cascade/capacity.hpp"
#include "cascade/data_plane.hpp"
#include "cascade/plan.hpp"

namespace fanwire::cascade {

/// Pure code is told the time, so that a simulation can run it.
using Time = std::chrono::steady_clock::time_point;
using Span = std::chrono::steady_clock::duration;

struct StreamReport {
  Figures figures = {};  ///< But for `bytes`.
  std::uint64_t bytes_per_second = 0;
  std::uint64_t moves_done = 0;  ///< The last Order::moves_id that it carried out.

  bool operator==(const StreamReport&) const = default;
};

/// From each node, under its lease.
struct Report {
  enum class Role : std::uint8_t { origin, relay, leaving };
  Role role = Role::relay;
  Capacity capacity = {};
  std::map<std::string, StreamReport> streams = {};

  bool operator==(const Report&) const = default;
};

/// From a stream's origin, under its lease.
struct Announcement {
  Address address = {};
  std::uint32_t spare = 0;

  bool operator==(const Announcement&) const = default;
};

/// All that the nodes have said.
struct Cluster {
  std::map<Address, Report> nodes = {};
  std::map<std::string, Announcement> origins = {};
};

/// An address, and a number of subscribers.
struct Quota {
  Address address = {};
  std::uint32_t count = 0;

  bool operator==(const Quota&) const = default;
};

/// One node's part of one stream's plan.
struct Order {
  /// The origin's. A replica of another is of a stream that was since deleted. 0 is unknown.
  std::uint64_t stream_id = 0;
  std::uint32_t tier = 0;  ///< From 1. It is 0 for the origin, and for a relay being drained.
  /// To fail over along: the parent, its siblings, a tier higher, and the origin. With none, a
  /// relay carries on as it is.
  std::vector<Address> upstreams = {};
  /// The first is its parent, and ready. Otherwise it stays wherever it is.
  bool has_parent = false;

  std::uint64_t moves_id = 0;
  std::vector<Quota> moves = {};  ///< Subscribers to send away, once for each `moves_id`.

  // For the origin to show.
  std::uint64_t relays = 0;
  Shortfall shortfall = {};

  bool operator==(const Order&) const = default;
};

/// From the planner to one node, by stream. A relay gives up those that are not named. Each node
/// watches only its own, so what etcd sends for a change does not grow with the size of the tree.
using Orders = std::map<std::string, Order>;

/// From the planner to subscribers.
struct Entrances {
  Address origin = {};
  std::vector<Quota> relays = {};  ///< The emptiest of the last tier, with their room.

  bool operator==(const Entrances&) const = default;
};

/// All that the planner stores.
struct Decisions {
  Plans plans = {};
  std::map<Address, Orders> orders = {};
  std::map<std::string, Entrances> entrances = {};
};

}  // namespace fanwire::cascade
