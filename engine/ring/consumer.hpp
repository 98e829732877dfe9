#pragma once

#include "ring/entry.hpp"

namespace fanwire::ring {

/// The subscriber's end of a ring.
class Consumer {
 public:
  Consumer() = default;
  explicit Consumer(Ring ring, std::uint32_t position = 0) noexcept
      : ring_(ring), read_(position), released_(position) {}

  /// The next entry. Once ready, it stays valid until `release`.
  [[nodiscard]] const Entry& entry() const noexcept { return ring_.entries[read_ % capacity]; }
  /// Whether a reading of that entry's head shows it ready and, if open, with more than was taken.
  [[nodiscard]] bool is_news(Entry::Head head) const noexcept {
    return head.is_for(read_) &&
           (head.bits & detail::Record::length_mask) != (Entry::open | taken_);
  }
  [[nodiscard]] bool has_news() const noexcept { return is_news(entry().load_head()); }
  /// Whether so many entries more are ready after it.
  [[nodiscard]] bool has_waiting(std::uint32_t entries) const noexcept {
    return ring_.entries[(read_ + entries) % capacity].load_head().is_for(read_ + entries);
  }
  /// How many of the entry's messages were taken while it was open, or by `take_part`.
  [[nodiscard]] std::uint32_t taken() const noexcept { return taken_; }
  void take_part(std::uint32_t count) noexcept { taken_ += count; }
  void advance(Entry::Head head) noexcept {
    taken_ = head.is_open() ? head.count() : 0;
    read_ += head.is_open() ? 0 : 1;
  }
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
  void publish_position(Sequence next) const noexcept {
    ring_.cursors->position.store(next, std::memory_order_relaxed);  // Relaxed: only for `stat`.
  }
  [[nodiscard]] std::uint32_t read() const noexcept { return read_; }

 private:
  Ring ring_;
  std::uint32_t read_ = 0;
  std::uint32_t released_ = 0;
  std::uint32_t taken_ = 0;
};

}  // namespace fanwire::ring
