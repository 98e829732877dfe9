#pragma once

#include "ring/entry.hpp"

namespace fanwire::ring {

/// The subscriber's end of a ring.
class Consumer {
 public:
  Consumer() = default;
  explicit Consumer(Ring ring, std::uint32_t position = 0) noexcept
      : ring_(ring), read_(position), released_(position) {}

  /// Null if the next entry is not ready. It stays valid until `release`.
  [[nodiscard]] const Entry* peek() const noexcept {
    const Entry& entry = ring_.entries[read_ % capacity];
    // order(entry): pairs with Producer::commit.
    const std::uint32_t head = __atomic_load_n(&entry.head, __ATOMIC_ACQUIRE);
    return head >> Entry::lap_shift == Entry::lap_of(read_) ? &entry : nullptr;
  }
  void advance() noexcept { ++read_; }
  void prefetch(std::uint32_t position) const noexcept {
    __builtin_prefetch(&ring_.entries[position % capacity]);
  }

  /// Frees what was read. If a replay publisher has parked for room, it signals `idle`.
  void release(const base::Fd& idle) noexcept {
    // order(space): our reads finish before the producer is offered the room.
    ring_.cursors->consumed.store(read_, std::memory_order_release);
    if ((read_ ^ released_) >= notify_every) [[unlikely]] {
      ring_.cursors->producer_park.fence_and_wake(idle);
    }
    released_ = read_;
  }

  [[nodiscard]] bool live() const noexcept {
    // order(live): pairs with Producer::set_live.
    return ring_.cursors->live.load(std::memory_order_acquire) != 0;
  }
  [[nodiscard]] std::atomic<Sequence>& followed() const noexcept { return ring_.cursors->followed; }
  [[nodiscard]] std::uint32_t read() const noexcept { return read_; }

 private:
  Ring ring_;
  std::uint32_t read_ = 0;
  std::uint32_t released_ = 0;
};

}  // namespace fanwire::ring
