// How many children a node can feed.
#pragma once

#include <cstdint>

namespace fanwire::cascade {

inline constexpr std::uint32_t fanout_default = 100;
inline constexpr std::uint32_t fanout_max = 1'000'000;

/// All of a node's streams share it. If both limits are given the lower holds, and with neither the
/// fan-out is `fanout_default`.
struct Capacity {
  std::uint32_t fanout = 0;
  std::uint64_t bytes_per_second = 0;  ///< That its network can send.

  bool operator==(const Capacity&) const = default;
};

/// How many children the node could feed if it had only a stream of this rate. A fifth of the
/// bandwidth is kept for headers, repairs and catching up.
[[nodiscard]] std::uint32_t fanout_at(Capacity capacity, std::uint64_t stream_bytes_per_second);

/// Throws Error unless it is 2 to `fanout_max`.
void check_fanout(std::uint64_t fanout);

/// A part of a node, in fixed point. A child of a stream with a fan-out of R takes 1/R.
using Share = std::uint64_t;
inline constexpr Share whole_node = Share{1} << 40;
static_assert(whole_node / fanout_max > fanout_max, "or rounding would admit one child more");

[[nodiscard]] constexpr Share share_of(std::uint64_t children, std::uint32_t fanout) {
  return children * (whole_node / (fanout == 0 ? 1 : fanout));
}

/// How many children fit beside what is `taken`.
[[nodiscard]] constexpr std::uint32_t slots_left(Share taken, std::uint32_t fanout) {
  if (fanout == 0 || taken >= whole_node) return 0;
  return static_cast<std::uint32_t>((whole_node - taken) / share_of(1, fanout));
}

}  // namespace fanwire::cascade
