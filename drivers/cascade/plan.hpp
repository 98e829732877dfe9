// A stream's tree.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cascade/address.hpp"

namespace fanwire::cascade {

inline constexpr std::uint64_t demand_max = 1'000'000'000;
inline constexpr std::uint32_t spare_max = 1'000;

struct Member {
  Address address = {};
  Address parent = {};      ///< In the tier above, or the origin.
  std::uint32_t slots = 0;  ///< Its relays or, in the last tier, its part of the subscribers.

  bool operator==(const Member&) const = default;
};

/// What the pool lacks. Subscribers are served all the same, by nodes over their fan-out.
struct Shortfall {
  std::uint64_t relays = 0;  ///< About this many more would do.
  std::uint64_t subscribers = 0;

  bool operator==(const Shortfall&) const = default;
};

struct Plan {
  Address origin = {};
  std::uint32_t origin_slots = 0;
  std::uint64_t demand = 0;  ///< The subscribers that it was made for.
  /// From the origin down, each sorted by address. None while the origin serves all itself.
  std::vector<std::vector<Member>> tiers = {};
  Shortfall shortfall = {};
  std::vector<Address> suspects = {};  ///< Lately found at fault, for the next planner to know.
  std::uint64_t bytes_per_second = 0;  ///< The rate that it was made for.

  bool operator==(const Plan&) const = default;

  [[nodiscard]] std::size_t relays() const noexcept;
};

/// By the stream's name.
using Plans = std::map<std::string, Plan>;

/// Throws Error unless it is a tree: no node twice, and each parent in the tier above.
void check(const Plan& plan);

/// The relays of each tier, from the first down, where every node has the same fan-out. The spares
/// are in the first. Throws Error for arguments that make no sense or are past the limits.
[[nodiscard]] std::vector<std::uint64_t> tier_sizes(std::uint64_t subscribers, std::uint64_t fanout,
                                                    std::uint64_t spare = 0);

/// As in "2, 3, 9", or "no relays".
[[nodiscard]] std::string describe_tiers(const Plan& plan);
[[nodiscard]] std::string describe(const Shortfall& shortfall);

}  // namespace fanwire::cascade
