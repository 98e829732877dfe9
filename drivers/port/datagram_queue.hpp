// Datagrams from one thread to another, built and sent in place.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "port/port.hpp"

namespace fanwire::port {

class DatagramQueue {
 public:
  static constexpr std::size_t payload_bytes_max = 1472;

  /// `capacity` is a power of two.
  explicit DatagramQueue(std::size_t capacity) : slots_(capacity), datagrams_(capacity) {}

  // For the producer.

  /// Where the next payload goes. Null if the queue is full.
  [[nodiscard]] std::byte* slot() noexcept {
    if (pushed_ - popped_seen_ == slots_.size()) {
      // order(room): pairs with pop, so no slot in use is written.
      popped_seen_ = popped_.load(std::memory_order_acquire);
      if (pushed_ - popped_seen_ == slots_.size()) return nullptr;
    }
    return slots_[index_of(pushed_)].bytes.data();
  }
  /// Adds what was written to `slot()`, with the address at its other end.
  void push(std::size_t size, Endpoint peer) noexcept {
    const std::size_t index = index_of(pushed_++);
    datagrams_[index] = {std::span(slots_[index].bytes).first(size), peer};
  }
  /// Takes a later slot's lines back from the consumer's cache all at once, and not one by one as
  /// they are written.
  void prefetch_ahead() noexcept {
    constexpr std::size_t ahead = 2;
    if (pushed_ + ahead - popped_seen_ >= slots_.size()) return;
    std::byte* const bytes = slots_[index_of(pushed_ + ahead)].bytes.data();
    for (std::size_t at = 0; at < payload_bytes_max; at += alignof(Slot)) {
      fanwire::detail::prefetch_for_write(bytes + at);
    }
  }
  /// Shows the consumer what was pushed.
  void publish() noexcept {
    // order(data): the slots are written before `front` offers them.
    published_.store(pushed_, std::memory_order_release);
  }

  // For the consumer.

  /// The oldest, a burst at most.
  [[nodiscard]] std::span<const Outgoing> front() const noexcept {
    // Relaxed: only this thread writes it.
    const std::size_t popped = popped_.load(std::memory_order_relaxed);
    // order(data): pairs with publish.
    const std::size_t ready = published_.load(std::memory_order_acquire) - popped;
    const auto unwrapped = std::span(datagrams_).subspan(index_of(popped));
    return unwrapped.first(std::min({ready, unwrapped.size(), burst_max}));
  }
  void pop(std::size_t count) noexcept {
    // order(room): our reads finish before `slot` offers the room.
    popped_.store(popped_.load(std::memory_order_relaxed) + count, std::memory_order_release);
  }

  /// How many are published and not yet popped, for either side.
  [[nodiscard]] std::size_t size() const noexcept {
    // Relaxed: it only decides whether to sleep or wake, after a fence.
    return published_.load(std::memory_order_relaxed) - popped_.load(std::memory_order_relaxed);
  }

 private:
  struct alignas(64) Slot {
    std::array<std::byte, payload_bytes_max> bytes;
  };

  [[nodiscard]] std::size_t index_of(std::size_t count) const noexcept {
    return count & (slots_.size() - 1);
  }

  std::vector<Slot> slots_;
  std::vector<Outgoing> datagrams_;
  alignas(128) std::size_t pushed_ = 0;
  std::size_t popped_seen_ = 0;
  alignas(128) std::atomic<std::size_t> published_{0};
  alignas(128) std::atomic<std::size_t> popped_{0};
};

}  // namespace fanwire::port
