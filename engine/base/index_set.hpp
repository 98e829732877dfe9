#pragma once

#include <array>
#include <atomic>
#include <bit>

#include "fanwire/types.hpp"

namespace fanwire::base {

/// Hands subscriber-sized indexes from one thread to another with no lock and no way to overflow.
class IndexSet {
 public:
  void insert(std::uint32_t index) noexcept {
    // order(index): what was written about the index goes with it.
    words_[index / 64].fetch_or(std::uint64_t{1} << index % 64, std::memory_order_release);
    occupied_.store(true, std::memory_order_release);
  }

  [[nodiscard]] bool occupied() const noexcept { return occupied_.load(std::memory_order_relaxed); }

  template <class Visit>
  void drain(Visit&& visit) {
    // order(index): pairs with insert.
    if (!occupied_.exchange(false, std::memory_order_acquire)) return;
    for (std::uint32_t word = 0; word < words_.size(); ++word) {
      if (words_[word].load(std::memory_order_relaxed) == 0) continue;
      for (std::uint64_t bits = words_[word].exchange(0, std::memory_order_acquire); bits != 0;
           bits &= bits - 1) {
        visit(word * 64 + static_cast<std::uint32_t>(std::countr_zero(bits)));
      }
    }
  }

 private:
  std::atomic<bool> occupied_{false};
  std::array<std::atomic<std::uint64_t>, subscribers_max / 64> words_{};
};

}  // namespace fanwire::base
