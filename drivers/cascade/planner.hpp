// From demand and a pool of relays to trees. It has no state, clock or I/O.
#pragma once

#include <span>

#include "cascade/capacity.hpp"
#include "cascade/plan.hpp"

namespace fanwire::cascade {

struct PoolNode {
  Address address = {};
  Capacity capacity = {};
  Share load = 0;  ///< As measured, which differs from what the plans give it while things move.
};

/// What a node has to do with one stream so far.
struct Standing {
  enum class Trust : std::uint8_t {
    full,
    doubted,  ///< It is taken last.
    barred,
  };
  Trust trust = Trust::full;
  bool carries = false;
  std::uint32_t subscribers = 0;
  std::uint32_t relays = 0;
};

struct Demand {
  Address origin = {};
  Capacity origin_capacity = {};
  std::uint64_t subscribers = 0;
  std::uint64_t bytes_per_second = 0;
  std::uint32_t spare = 0;
  AddressMap<Standing> standings = {};
};

/// A plan for each stream, within every node's capacity, and with two relays or more in each tier
/// where the pool has them. Nodes keep their places and parents of `previous` wherever they can,
/// and the least loaded fill the other places.
[[nodiscard]] Plans make_plans(const std::map<std::string, Demand>& demands,
                               std::span<const PoolNode> pool, const Plans& previous);

/// For a stream that has no relays.
[[nodiscard]] Shortfall shortfall_of_origin(std::uint64_t subscribers, std::uint32_t fanout);

}  // namespace fanwire::cascade
