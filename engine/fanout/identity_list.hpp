#pragma once

#include <array>
#include <chrono>
#include <memory_resource>

#include "fanout/slot_table.hpp"

namespace fanwire::fanout {

/// When stale identities are cleared, besides when a message meets them.
struct SweepPolicy {
  /// Every table is swept this often, if anyone has disconnected.
  static constexpr std::chrono::milliseconds period{1000};
  /// A table is swept when it becomes this full, and again before it would grow.
  std::uint32_t utilisation_percent = 75;
  /// A table is swept each time that it reaches a multiple of this many entries.
  std::uint32_t entry_count = 1024;
};

/// One key's table: a flat array of the identities that want it. Its memory is the caller's,
/// and only `shrink` and `clear` give any back.
class IdentityList {
 public:
  /// The array can be read in whole blocks, so that fan-out need not branch on its size. While it
  /// is within the table, that reads on into the next tables.
  static constexpr std::uint32_t block = 8;
  /// Most keys have no more, and a message for one of those misses the cache once, not twice.
  static constexpr std::uint32_t within_max = 2;

  using Memory = std::pmr::memory_resource;

  IdentityList() = default;
  IdentityList(const IdentityList&) = delete;
  IdentityList& operator=(const IdentityList&) = delete;

  /// Returns how many stale identities it dropped on the way.
  std::uint32_t add(Identity identity, const SlotTable& slots, const SweepPolicy& policy,
                    Memory& memory);
  /// Returns how many it dropped.
  std::uint32_t drop_stale(const SlotTable& slots) noexcept;
  void shrink(Memory& memory);
  void clear(Memory& memory);

  [[nodiscard]] const Identity* begin() const noexcept { return entries_; }
  [[nodiscard]] const Identity* end() const noexcept { return entries_ + size_; }
  [[nodiscard]] std::uint32_t size() const noexcept { return size_; }
  [[nodiscard]] std::uint32_t capacity() const noexcept { return capacity_; }

 private:
  void reallocate(std::uint32_t capacity, Memory& memory);

  std::array<Identity, within_max> within_{};
  Identity* entries_ = within_.data();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = within_max;
};
static_assert(sizeof(IdentityList) == 32);

}  // namespace fanwire::fanout
