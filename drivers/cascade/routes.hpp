// Where relays and subscribers go when their upstream fails. They need no etcd for that.
#pragma once

#include <random>

#include "cascade/survey.hpp"

namespace fanwire::cascade {

/// The lists of a plan's members. Each names only nodes of higher tiers, so no mixture of choices
/// from them forms a loop.
class Routes {
 public:
  Routes(const Plan& plan, const Survey& survey);

  /// For a member of `plan.tiers[depth]`: sets Order::upstreams and Order::has_parent.
  void fill(Order& order, std::size_t depth, const Member& member) const;

 private:
  void add_from(std::size_t depth, std::size_t count, const Member& member, Order& order) const;

  const Plan& plan_;
  const Survey& survey_;
  /// Each tier's members in the order of their hashes. A child takes those that follow its
  /// own, so orphans scatter, and a change to the tier alters only a few lists.
  std::vector<std::vector<Address>> rings_;
};

[[nodiscard]] Entrances make_entrances(const Plan& plan, const Survey& survey);

/// A subscriber's list: a few relays, drawn in proportion to their room, and then the origin.
[[nodiscard]] std::vector<Address> draw_route(const Entrances& entrances, std::mt19937_64& random);

}  // namespace fanwire::cascade
