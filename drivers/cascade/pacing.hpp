// How long the cascade waits before it acts.
#pragma once

#include "cascade/records.hpp"

namespace fanwire::cascade {

/// How often a node looks at its figures, and the planner at its timers.
inline constexpr std::chrono::milliseconds tick{250};

struct Pacing {
  Span lease = std::chrono::seconds(2);
  Span shrink = std::chrono::seconds(10);

  /// A dead node's report lasts until etcd ends its lease, half a second late at worst. Meanwhile
  /// its subscribers are counted twice, which must not grow the tree.
  [[nodiscard]] Span grow() const { return lease + std::chrono::seconds(1); }
  /// Between rounds of moving subscribers, so that reports show the last before the next.
  [[nodiscard]] Span round() const { return lease / 2; }
  /// A relay that failed over tries its parent again after this, and then ever more rarely.
  [[nodiscard]] Span go_home() const { return lease / 2; }
  /// How long a relay may forward nothing before it is replaced.
  [[nodiscard]] Span suspect() const { return lease * 5 / 4; }
  /// How long it is then left out.
  [[nodiscard]] Span bar() const { return lease * 15; }
  /// A relay is released after this even if some children have not left.
  [[nodiscard]] Span drain() const { return lease * 15; }
  /// A new planner waits for the nodes that lost their leases along with the old one.
  [[nodiscard]] Span take_over() const { return lease / 2; }
};

}  // namespace fanwire::cascade
