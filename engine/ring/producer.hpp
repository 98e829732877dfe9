#pragma once

#include <algorithm>
#include <optional>

#include "ring/entry.hpp"

namespace fanwire::ring {

/// The engine's end of a ring. It is a plain value, which passes between the replay publisher and
/// the sequencer, and it never reads back what the subscriber could have changed.
class Producer {
 public:
  Producer() = default;
  explicit Producer(Ring ring, std::uint32_t position = 0) noexcept
      : ring_(ring), written_(position), limit_(position) {}

  /// Empty if the subscriber's cursor is impossible.
  [[nodiscard]] std::optional<std::uint32_t> free_entries() noexcept {
    // order(space): pairs with Consumer::release, so no entry in use is overwritten.
    const std::uint32_t consumed = ring_.cursors->consumed.load(std::memory_order_acquire);
    if (written_ - consumed > capacity) [[unlikely]] {
      limit_ = written_;
      return std::nullopt;
    }
    limit_ = consumed + capacity;
    return limit_ - written_;
  }
  /// Looks at the subscriber's cursor only when the ring seems to lack the room.
  [[nodiscard]] bool has_room(std::uint32_t entries = 1) noexcept {
    return limit_ - written_ >= entries || free_entries().value_or(0) >= entries;
  }

  /// The entry to fill. There must be room.
  [[nodiscard]] Entry& next() const noexcept { return ring_.entries[written_ % capacity]; }
  void commit(Kind kind, std::uint32_t count, std::uint32_t key_or_segment,
              Sequence sequence) noexcept {
    publish(kind, count, key_or_segment, sequence);
    ++written_;
  }
  /// Shows the pointers so far, but keeps the entry open for more until `commit`.
  void offer(std::uint32_t count, std::uint32_t segment, Sequence sequence) noexcept {
    publish(Kind::pointers, count | Entry::open, segment, sequence);
  }
  void commit_event(Kind kind, std::uint64_t place, Sequence sequence, Gap gap = {}) noexcept {
    next().event = {place, gap.cause, gap.first, gap.count};
    commit(kind, 0, 0, sequence);
  }

  /// Asks the consumer for a notification, unless the ring has plenty of room after all.
  [[nodiscard]] bool park() noexcept {
    ring_.cursors->producer_park.park(base::ParkWord::on_descriptor);
    base::full_fence();
    if (free_entries().value_or(capacity) < notify_every) return true;
    ring_.cursors->producer_park.unpark();
    return false;
  }

  void set_live(bool live) const noexcept {
    // order(live): set after replay's last entry, and cleared before the sequencer moves on.
    ring_.cursors->live.store(live ? 1 : 0, std::memory_order_release);
  }

  [[nodiscard]] std::uint32_t written() const noexcept { return written_; }

 private:
  void publish(Kind kind, std::uint32_t count, std::uint32_t key_or_segment,
               Sequence sequence) noexcept {
    Entry& entry = next();
    // Relaxed: atomic only because an open entry is read meanwhile.
    __atomic_store_n(&entry.key_or_segment, key_or_segment, __ATOMIC_RELAXED);
    __atomic_store_n(&entry.sequence, sequence, __ATOMIC_RELAXED);
    const std::uint32_t head = Entry::lap_of(written_) << Entry::lap_shift |
                               static_cast<std::uint32_t>(kind) << Entry::kind_shift | count;
    // order(entry): publishes the entry.
    __atomic_store_n(&entry.head, head, __ATOMIC_RELEASE);
  }

  Ring ring_;
  std::uint32_t written_ = 0;
  std::uint32_t limit_ = 0;
};

/// For `stat`: about the first sequence that waits in the ring, if any does.
[[nodiscard]] inline std::optional<Sequence> first_unread(Ring ring) noexcept {
  // Relaxed: a figure for people, which the subscriber could falsify in any case.
  const std::uint32_t consumed = ring.cursors->consumed.load(std::memory_order_relaxed);
  const Sequence position = ring.cursors->position.load(std::memory_order_relaxed);
  const Entry& entry = ring.entries[consumed % capacity];
  const Entry::Head head = entry.load_head();
  if (!head.is_for(consumed)) return std::nullopt;
  const Sequence last = __atomic_load_n(&entry.sequence, __ATOMIC_RELAXED);
  if (head.is_open() && last < position) return std::nullopt;
  const bool several = head.kind() == Kind::pointers || head.kind() == Kind::span;
  return std::max(position, last - (several ? head.count() - 1 : 0));
}

}  // namespace fanwire::ring
