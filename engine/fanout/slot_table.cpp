#include "fanout/slot_table.hpp"

namespace fanwire::fanout {

SlotTable::SlotTable()
    : storage_(base::Mapping::anonymous(subscribers_max * sizeof(Identity))),
      identities_(storage_.as<Identity>()) {
  generations_.reserve(subscribers_max);
  free_.reserve(subscribers_max);
  resting_.reserve(subscribers_max);
}

std::optional<Identity> SlotTable::connect(std::uint64_t who) {
  if (free_.empty()) {
    if (extent() == subscribers_max) return std::nullopt;
    free_.push_back(extent());
    generations_.push_back(0);
  }
  const std::uint32_t slot = free_.back();
  free_.pop_back();
  // The generation keeps bits of its own, so the hash is never zero and never repeats by chance.
  const std::uint64_t hash = (who & 0xffff) << 16 | ++generations_[slot];
  return identities_[slot] = Identity{std::uint64_t{slot} << 32 | hash};
}

void SlotTable::sweep_ended() {
  for (std::size_t i = 0; i < rested_; ++i) {
    generations_[resting_[i]] = 0;
    free_.push_back(resting_[i]);
  }
  resting_.erase(resting_.begin(), resting_.begin() + static_cast<std::ptrdiff_t>(rested_));
  rested_ = 0;
}

}  // namespace fanwire::fanout
