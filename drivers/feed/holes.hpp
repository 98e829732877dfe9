// The numbers that a session has used, but that have not arrived.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "port/clock.hpp"

namespace fanwire::feed {

using port::Instant;

struct Hole {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  Instant seen = {};

  // The rest is for Requester.
  Instant ask_at = {};       ///< 0 until it is first asked for.
  std::uint32_t tries = 0;   ///< Since any of it last arrived.
  Instant tried_since = {};  ///< The first of those.
  std::uint64_t probed = 0;  ///< Where it was last asked for ahead.
};

/// It allocates only when it is made. Past its capacity, holes take in numbers that have arrived.
class Holes {
 public:
  explicit Holes(std::size_t capacity) { holes_.reserve(capacity); }

  [[nodiscard]] bool empty() const noexcept { return holes_.empty(); }
  [[nodiscard]] bool is_full() const noexcept { return holes_.size() == holes_.capacity(); }
  [[nodiscard]] std::span<Hole> all() noexcept { return holes_; }
  [[nodiscard]] std::span<const Hole> all() const noexcept { return holes_; }
  /// The number after the highest that has been seen.
  [[nodiscard]] std::uint64_t& end() noexcept { return end_; }

  /// Records an arrival, or with no numbers a heartbeat. Returns whether any number was new.
  bool take(std::uint64_t first, std::uint64_t end, Instant now) noexcept;
  /// Forgets the holes before `number`.
  void pass(std::uint64_t number) noexcept;
  /// Forgets all that it has seen from `number` on.
  void cut(std::uint64_t number) noexcept;
  /// Makes these numbers the first hole, whatever has arrived of them.
  void reopen(std::uint64_t first, std::uint64_t end, Instant now) noexcept;
  void reset(std::uint64_t end) noexcept {
    holes_.clear();
    end_ = end;
  }

 private:
  std::vector<Hole> holes_;
  std::uint64_t end_ = 0;
};

}  // namespace fanwire::feed
