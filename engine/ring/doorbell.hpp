// Tells a poller which of its rings have entries, so that it need not look at them all.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace fanwire::ring {

/// A ring of notices that overwrites instead of filling, so the producer never reads it and takes
/// no cursor on trust. Each notice has its own number, from which a lapped reader learns of it.
struct Doorbell {
  static constexpr std::uint32_t capacity = 2048;
  /// The notice's number from 1 (32 bits), the ring's count of entries (16), the ring's index (16).
  alignas(128) std::array<std::atomic<std::uint64_t>, capacity> notices;
};

class DoorbellRinger {
 public:
  explicit DoorbellRinger(Doorbell& bell) noexcept : bell_(&bell) {}

  void ring(std::uint16_t index, std::uint32_t written) noexcept {
    auto& notice = bell_->notices[rung_ % Doorbell::capacity];
    // order(bell): after the entries that it announces.
    notice.store(std::uint64_t{++rung_} << 32 | written << 16 | index, std::memory_order_release);
  }

 private:
  Doorbell* bell_;
  std::uint32_t rung_ = 0;
};

class DoorbellListener {
 public:
  DoorbellListener() = default;
  explicit DoorbellListener(const Doorbell& bell) noexcept : bell_(&bell) {}

  /// Passes all notices so far, so the caller must then look at every ring. After a long absence,
  /// `listen` could take their numbers, which wrap, for old ones.
  void skip() noexcept {
    // order(bell): pairs with `ring`.
    heard_ = static_cast<std::uint32_t>(bell_->notices[0].load(std::memory_order_acquire) >> 32);
    static_cast<void>(listen([](std::uint16_t, std::uint16_t) {}));
  }
  /// Calls `visit(index, written)` for new notices. False if some were overwritten: the caller must
  /// then look at every ring.
  template <class Visit>
  [[nodiscard]] bool listen(Visit&& visit) noexcept {
    std::uint32_t heard = heard_;
    for (const std::uint32_t last = heard + Doorbell::capacity; heard != last; ++heard) {
      // order(bell): pairs with `ring`.
      const std::uint64_t notice =
          bell_->notices[heard % Doorbell::capacity].load(std::memory_order_acquire);
      const auto number = static_cast<std::uint32_t>(notice >> 32);
      if (number != heard + 1) {
        if (notice == 0 || number == heard + 1 - Doorbell::capacity) break;
        heard_ = number;
        return false;
      }
      visit(static_cast<std::uint16_t>(notice), static_cast<std::uint16_t>(notice >> 16));
    }
    heard_ = heard;
    return true;
  }

 private:
  const Doorbell* bell_ = nullptr;
  std::uint32_t heard_ = 0;
};

}  // namespace fanwire::ring
