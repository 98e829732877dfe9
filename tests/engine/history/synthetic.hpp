// Seeded choices, and payloads that can be checked without being stored.
#pragma once

#include <algorithm>
#include <random>

#include "fanwire/types.hpp"

namespace fanwire::testing {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::uint64_t below(std::uint64_t limit) { return next() % limit; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }
  /// Below 2^bits, and as often short as long.
  std::uint64_t any_scale(unsigned bits) { return below(std::uint64_t{1} << below(bits + 1)); }
  template <class Items>
  const auto& pick(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

/// Random bytes that depend only on the arguments. `size` is at most payload_bytes_max.
inline std::string_view noise(std::uint64_t seed, std::size_t size) {
  constexpr std::size_t starts = 1'000'003;
  static const std::string pool = [] {
    std::string bytes(starts + payload_bytes_max, '\0');
    std::generate(bytes.begin(), bytes.end(), std::mt19937(1));
    return bytes;
  }();
  return std::string_view(pool).substr((seed * 7919 + size) % starts, size);
}

}  // namespace fanwire::testing
