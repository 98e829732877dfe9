#pragma once

#include <algorithm>

#include "base/mapping.hpp"
#include "fanout/identities.hpp"

namespace fanwire::fanout {

/// The identity of each slot's present holder. A copy anywhere else is valid only while it matches.
class SlotTable {
 public:
  void connect(Identity identity) noexcept {
    identities_[slot_of(identity)] = identity;
    extent_ = std::max(extent_, slot_of(identity) + 1);
  }
  /// O(1): it leaves the copies in the key tables to be found stale.
  void disconnect(Identity identity) noexcept { identities_[slot_of(identity)] = Identity::none; }

  [[nodiscard]] bool holds(Identity identity) const noexcept {
    return identities_[slot_of(identity)] == identity;
  }
  [[nodiscard]] const Identity* identities() const noexcept { return identities_; }
  /// One more than the highest slot ever used.
  [[nodiscard]] std::uint32_t extent() const noexcept { return extent_; }

 private:
  base::Mapping storage_ = base::Mapping::anonymous(subscribers_max * sizeof(Identity));
  Identity* identities_ = storage_.as<Identity>();
  std::uint32_t extent_ = 0;
};

}  // namespace fanwire::fanout
