#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "fanwire/types.hpp"

namespace fanwire::feed {

/// Disjoint ranges of a feed's message numbers. Each includes its `first` and excludes its `end`.
/// To bound its memory, it forgets the lowest.
class NumberRanges {
 public:
  static constexpr std::size_t ranges_max = 16'384;

  struct Range {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    TimeNs added = 0;
  };

  void add(const Range& range) {
    if (range.first >= range.end) return;
    by_end_[range.end] = range;
    shrink_to(ranges_max);
  }

  void shrink_to(std::size_t count) {
    for (; by_end_.size() > count; by_end_.erase(by_end_.begin())) {
      const Range& lowest = by_end_.begin()->second;
      if (!forgotten_) forgotten_ = lowest;
      forgotten_ = {std::min(forgotten_->first, lowest.first),
                    std::max(forgotten_->end, lowest.end),
                    std::min(forgotten_->added, lowest.added)};
    }
  }

  /// Calls `visit(const Range&)` for each part that lies between `first` and `end`.
  template <class Visit>
  void for_each_within(std::uint64_t first, std::uint64_t end, const Visit& visit) const {
    if (first >= end) return;
    for (auto at = by_end_.upper_bound(first); at != by_end_.end() && at->second.first < end;
         ++at) {
      const Range& range = at->second;
      visit(Range{std::max(range.first, first), std::min(range.end, end), range.added});
    }
  }

  /// Removes these numbers. If it had any, or may have forgotten some, returns when the first was
  /// added.
  std::optional<TimeNs> remove(std::uint64_t first, std::uint64_t end) {
    std::optional<TimeNs> added;
    if (forgotten_ && first < end && first < forgotten_->end && end > forgotten_->first) {
      added = forgotten_->added;
    }
    while (first < end) {
      const auto at = by_end_.upper_bound(first);
      if (at == by_end_.end() || at->second.first >= end) break;
      const Range range = at->second;
      by_end_.erase(at);
      add({range.first, first, range.added});
      add({end, range.end, range.added});
      added = std::min(added.value_or(range.added), range.added);
    }
    return added;
  }

 private:
  std::map<std::uint64_t, Range> by_end_;
  std::optional<Range> forgotten_;  // Covers all that were.
};

}  // namespace fanwire::feed
