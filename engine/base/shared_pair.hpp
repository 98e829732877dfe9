#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace fanwire::base {

/// Two 64-bit words that one thread writes and any process reads as a whole. The writer fills a
/// spare copy and then switches, so that one killed halfway leaves the old value and blocks nobody.
template <class Pair>
class SharedPair {
 public:
  void store(const Pair& value) noexcept {
    const auto& [first, second] = value;
    // Relaxed: only this thread writes it.
    const std::uint64_t version = version_.load(std::memory_order_relaxed) + 1;
    auto& copy = copies_[version % 2];
    // order(pair): the words stay between the last switch and this one.
    copy[0].store(first, std::memory_order_release);
    copy[1].store(second, std::memory_order_release);
    version_.store(version, std::memory_order_release);
  }

  /// Empty if the writer got in the way.
  [[nodiscard]] std::optional<Pair> try_load() const noexcept {
    // order(pair): also shows all that the writer did before this value.
    const std::uint64_t version = version_.load(std::memory_order_acquire);
    const auto& copy = copies_[version % 2];
    const Pair value{copy[0].load(std::memory_order_acquire),
                     copy[1].load(std::memory_order_acquire)};
    if (version != version_.load(std::memory_order_relaxed)) return std::nullopt;
    return value;
  }

  /// For a writer that can be trusted to pause.
  [[nodiscard]] Pair load() const noexcept {
    for (;;) {
      if (const auto value = try_load()) return *value;
    }
  }

 private:
  std::atomic<std::uint64_t> version_{0};
  std::array<std::array<std::atomic<std::uint64_t>, 2>, 2> copies_{};
};

}  // namespace fanwire::base
