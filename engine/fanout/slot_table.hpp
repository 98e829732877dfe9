#pragma once

#include <optional>
#include <vector>

#include "base/mapping.hpp"

namespace fanwire::fanout {

/// A connection's slot index << 32 | a non-zero hash of who connected and the slot's generation.
enum class Identity : std::uint64_t { none = 0 };

[[nodiscard]] constexpr std::uint32_t slot_of(Identity identity) {
  return static_cast<std::uint32_t>(static_cast<std::uint64_t>(identity) >> 32);
}

/// The identity of each slot's present holder. A copy anywhere else is valid only while it matches.
class SlotTable {
 public:
  SlotTable();

  /// `who` is a hash of the client. Empty if every slot is taken.
  [[nodiscard]] std::optional<Identity> connect(std::uint64_t who);
  /// O(1): it leaves the copies in the key tables to be found stale.
  void disconnect(Identity identity) noexcept {
    identities_[slot_of(identity)] = Identity::none;
    const bool last_generation = static_cast<std::uint16_t>(identity) == UINT16_MAX;
    (last_generation ? resting_ : free_).push_back(slot_of(identity));
  }

  [[nodiscard]] bool holds(Identity identity) const noexcept {
    return identities_[slot_of(identity)] == identity;
  }
  [[nodiscard]] const Identity* identities() const noexcept { return identities_; }
  /// One more than the highest slot ever used.
  [[nodiscard]] std::uint32_t extent() const noexcept {
    return static_cast<std::uint32_t>(generations_.size());
  }

  /// A slot that has used up its generations rests until a whole sweep has cleared its copies.
  void sweep_began() noexcept { rested_ = resting_.size(); }
  void sweep_ended();

 private:
  base::Mapping storage_;
  Identity* identities_;
  std::vector<std::uint16_t> generations_;
  std::vector<std::uint32_t> free_;
  std::vector<std::uint32_t> resting_;
  std::size_t rested_ = 0;  // Those that were resting before the present sweep.
};

}  // namespace fanwire::fanout
