// The planner's first step: which nodes stand in which tier.
#pragma once

#include <optional>
#include <vector>

#include "cascade/planner.hpp"

namespace fanwire::cascade {

/// A node that is left less than this would use a slot above to give no more than one.
inline constexpr std::uint32_t slots_min = 2;

struct Candidate {
  Address address = {};
  std::uint32_t room = 0;  ///< Slots that other streams leave it: `slots_min` or more.
  Share load = 0;
  Standing standing = {};
  const Member* was = nullptr;  ///< Its place in the previous plan.
  /// Of that place, where the last tier is 0. So growing and shrinking at the top move nobody.
  std::size_t height = 0;
};

/// From the last tier up.
using Levels = std::vector<std::vector<const Candidate*>>;

class Selection {
 public:
  Selection(std::vector<Candidate> candidates, std::uint32_t origin_room);
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;

  /// Tiers up to one that a single node could be, which is then widened towards `first_width`.
  [[nodiscard]] std::optional<Levels> full(std::uint64_t subscribers, std::size_t first_width);
  /// For a small pool: tiers up to one that the origin can feed.
  [[nodiscard]] std::optional<Levels> lean(std::uint64_t subscribers);

 private:
  using Level = Levels::value_type;

  void restart();
  /// Gives the level one more node: one of its own from before, else the best that is free.
  bool extend(Level& level, std::size_t height);
  bool fill(Level& level, std::size_t height, std::uint64_t children);
  bool take(Level& level, const Candidate* candidate);

  std::vector<Candidate> candidates_;  // The best first.
  std::uint32_t origin_room_;
  Levels incumbents_;
  Level reserve_;  // Newcomers, and then incumbents, for a tier that has run out of its own.

  std::vector<bool> taken_;
  std::vector<std::size_t> next_incumbent_;
  std::size_t next_in_reserve_ = 0;
};

}  // namespace fanwire::cascade
