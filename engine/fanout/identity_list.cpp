#include "fanout/identity_list.hpp"

#include <algorithm>

namespace fanwire::fanout {
namespace {

/// Half as much again, in whole blocks.
std::uint32_t roomy_capacity(std::uint32_t size) {
  return (size + size / 2 + IdentityList::block - 1) / IdentityList::block * IdentityList::block;
}

}  // namespace

std::uint32_t IdentityList::add(Identity identity, const SlotTable& slots,
                                const SweepPolicy& policy) {
  const std::uint32_t busy_size = capacity_ * policy.utilisation_percent / 100;
  const bool full = size_ == capacity_;
  const bool due = full || size_ == busy_size || size_ % policy.entry_count == 0;
  const std::uint32_t dropped = due ? drop_stale(slots) : 0;
  if (full && size_ >= busy_size) reallocate(std::max(roomy_capacity(capacity_), block));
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

void IdentityList::shrink() {
  if (capacity_ != 0 && capacity_ >= 2 * roomy_capacity(size_)) reallocate(roomy_capacity(size_));
}

void IdentityList::reallocate(std::uint32_t capacity) {
  Identity* fresh = capacity == 0 ? no_entries.data() : new Identity[capacity]{};
  if (capacity != 0) std::copy(begin(), end(), fresh);
  if (capacity_ != 0) delete[] entries_;
  entries_ = fresh;
  capacity_ = capacity;
}

}  // namespace fanwire::fanout
