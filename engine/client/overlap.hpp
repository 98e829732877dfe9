#pragma once

#include <algorithm>

#include "fanwire/types.hpp"

namespace fanwire::client {

/// Tells whether messages lately go to many of a poller's rings at once. A poller that watches such
/// rings keeps taking each one's line from the sequencer, which then waits for them one by one.
class Overlap {
 public:
  /// A ring has been read up to `next`.
  void note(Sequence next) noexcept {
    score_ = std::clamp(score_ + (next == last_ ? 1 : -rings_min), 0, score_max);
    last_ = next;
  }
  [[nodiscard]] bool is_wide(bool was) const noexcept {
    return score_ > (was ? score_max / 4 : score_max / 2);
  }

 private:
  static constexpr int rings_min = 5;
  static constexpr int score_max = 256;

  Sequence last_ = 0;
  int score_ = 0;
};

}  // namespace fanwire::client
