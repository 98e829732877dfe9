// Two network namespaces, joined by a veth pair with an MTU of 1500, for one round.
#pragma once

#include "harness/plan.hpp"
#include "harness/posix.hpp"

namespace fanwire::bench {

/// One end. The publisher and the echo are `near`; the subscribers and the caller are `far`.
struct VethEnd {
  const char* interface;
  const char* address;  ///< In a /24 of those kept for benchmarks (RFC 2544).
};
inline constexpr VethEnd near_end{"near", "198.18.0.1"};
inline constexpr VethEnd far_end{"far", "198.18.0.2"};

/// The namespaces have no names, so they end with the last process that is in them or holds this.
class Veth {
 public:
  /// Throws Error without root.
  explicit Veth(const Path& path);

  /// Moves the calling process there, before it starts any thread.
  void enter(const VethEnd& end) const;

 private:
  File near_;
  File far_;
};

/// A round trip is slower than a local message, and must be over before the next is due.
[[nodiscard]] Plan link_latency_plan(const Path& path);
/// `messages` is what the system needs for a round of a fraction of a second.
[[nodiscard]] Plan link_rate_plan(Audience audience, const Path& path, std::uint32_t messages);

}  // namespace fanwire::bench
