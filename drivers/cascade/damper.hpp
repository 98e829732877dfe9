#pragma once

#include <algorithm>
#include <deque>
#include <limits>

#include "cascade/pacing.hpp"

namespace fanwire::cascade {

/// Follows a figure, but only changes that last. It rises to the least of the last `grow`, and
/// falls to the most of the last `shrink`. A fall of a tenth or less must last three times as long.
class Damper {
 public:
  Damper(const Pacing& pacing, std::uint64_t start)
      : grow_(pacing.grow()),
        shrink_(pacing.shrink),
        held_(start),
        changes_{{Time::min(), start}} {}

  std::uint64_t follow(std::uint64_t value, Time now) {
    const Span patience = shrink_ * 3;
    if (value != changes_.back().value) changes_.push_back({now, value});
    while (changes_.size() > 1 && changes_[1].at <= now - std::max(patience, grow_)) {
      changes_.pop_front();
    }
    held_ = std::max(held_, since(now - grow_).least);
    if (const std::uint64_t most = since(now - shrink_).most; most * 10 < held_ * 9) held_ = most;
    held_ = std::min(held_, since(now - patience).most);
    return held_;
  }

 private:
  struct Change {
    Time at;
    std::uint64_t value;
  };
  struct Extremes {
    std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t most = 0;
  };

  [[nodiscard]] Extremes since(Time start) const {
    Extremes found;
    for (auto change = changes_.rbegin(); change != changes_.rend(); ++change) {
      found = {std::min(found.least, change->value), std::max(found.most, change->value)};
      if (change->at <= start) break;
    }
    return found;
  }

  Span grow_;
  Span shrink_;
  std::uint64_t held_;
  std::deque<Change> changes_;
};

}  // namespace fanwire::cascade
