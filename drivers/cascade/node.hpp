// A host's part in a cascade.
#pragma once

#include <map>
#include <memory>

#include "cascade/capacity.hpp"
#include "cascade/data_plane.hpp"
#include "cascade/etcd_options.hpp"

namespace fanwire::cascade {

struct NodeOptions {
  EtcdOptions etcd = {};
  /// Where others reach its gateway. For 0.0.0.0, the address from which it reaches etcd is used.
  Address address = {};
  Capacity capacity = {};
  /// The engine's. A relay deletes there what an earlier one left, and no other stream.
  std::filesystem::path dir = {};
  /// The streams whose origin it is. With none it is a relay of the pool, and stands for planner.
  std::vector<std::string> origins = {};
  std::uint32_t spare = 0;  ///< Extra relays in the first tier of each of those streams.
  /// How long etcd keeps a silent node. The planner's own also paces its decisions.
  std::chrono::seconds lease{2};
  /// For the planner: how long demand must stay low before a tree shrinks.
  std::chrono::milliseconds shrink_wait{10'000};
  Log log = {};  ///< By default, standard error.
};

/// Holds a lease, reports load and follows the plans, on threads of its own. They inherit the
/// caller's CPUs, so make it before the sequencer pins itself. Data flows on while etcd is down.
class Node {
 public:
  /// Returns once it is registered, and calls `plane` only after `start`. Throws Error if etcd
  /// cannot be reached, or if one of its streams has another origin.
  Node(NodeOptions options, DataPlane& plane);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Gives up its lease, so that the others need not wait for it to run out.
  ~Node();

  void start();

  /// For a relay that is shutting down: has itself replaced and drained, and waits a few seconds at
  /// most for that. The data plane must still be running.
  void leave();

  [[nodiscard]] Address address() const noexcept;
  /// Figures of the node as a whole, such as cascade_etcd_up. Thread-safe.
  [[nodiscard]] std::map<std::string, std::uint64_t> counters() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::cascade
