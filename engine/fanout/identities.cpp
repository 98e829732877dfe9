#include "fanout/identities.hpp"

#include "fanwire/types.hpp"

namespace fanwire::fanout {

std::optional<Identity> Identities::issue(std::uint64_t who) {
  if (free_.empty()) {
    if (generations_.size() == subscribers_max) return std::nullopt;
    free_.push_back(static_cast<std::uint32_t>(generations_.size()));
    generations_.push_back(0);
  }
  const std::uint32_t slot = free_.back();
  free_.pop_back();
  // The generation keeps bits of its own, so the hash is never zero and never repeats by chance.
  const std::uint64_t hash = (who & 0xffff) << 16 | ++generations_[slot];
  return Identity{std::uint64_t{slot} << 32 | hash};
}

void Identities::retire(Identity identity) {
  const bool last_generation = static_cast<std::uint16_t>(identity) == UINT16_MAX;
  (last_generation ? resting_ : free_).push_back(slot_of(identity));
}

void Identities::sweep_ended() {
  for (std::size_t i = 0; i < rested_; ++i) {
    generations_[resting_[i]] = 0;
    free_.push_back(resting_[i]);
  }
  resting_.erase(resting_.begin(), resting_.begin() + static_cast<std::ptrdiff_t>(rested_));
  rested_ = 0;
}

}  // namespace fanwire::fanout
