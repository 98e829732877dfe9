#include "fanout/identity_list.hpp"

#include <algorithm>
#include <bit>

namespace fanwire::fanout {

std::uint32_t IdentityList::add(Identity identity, const SlotTable& slots,
                                const SweepPolicy& policy, Memory& memory) {
  const std::uint32_t busy_size = capacity_ * policy.utilisation_percent / 100;
  const bool full = size_ == capacity_;
  const bool due = full || size_ == busy_size || size_ % policy.entry_count == 0;
  const std::uint32_t dropped = due ? drop_stale(slots) : 0;
  if (full && size_ >= busy_size) reallocate(std::max(2 * capacity_, block), memory);
  entries_[size_++] = identity;
  return dropped;
}

std::uint32_t IdentityList::drop_stale(const SlotTable& slots) noexcept {
  const Identity* kept =
      std::remove_if(entries_, entries_ + size_, [&](Identity id) { return !slots.holds(id); });
  const auto dropped = static_cast<std::uint32_t>(end() - kept);
  size_ -= dropped;
  return dropped;
}

void IdentityList::shrink(Memory& memory) {
  const std::uint32_t roomy =
      size_ <= within_max ? within_max : std::bit_ceil(std::max(size_ + size_ / 2, block));
  if (roomy < capacity_) reallocate(roomy, memory);
}

void IdentityList::clear(Memory& memory) {
  size_ = 0;
  shrink(memory);
}

void IdentityList::reallocate(std::uint32_t capacity, Memory& memory) {
  std::pmr::polymorphic_allocator<Identity> allocator(&memory);
  Identity* const fresh = capacity == within_max ? within_.data() : allocator.allocate(capacity);
  std::copy(begin(), end(), fresh);
  if (capacity_ != within_max) allocator.deallocate(entries_, capacity_);
  entries_ = fresh;
  capacity_ = capacity;
}

}  // namespace fanwire::fanout
