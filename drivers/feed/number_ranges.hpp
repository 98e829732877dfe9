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
    if (by_end_.size() > ranges_max) by_end_.erase(by_end_.begin());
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

  /// Removes these numbers. If it had any, returns when the lowest was added.
  std::optional<TimeNs> remove(std::uint64_t first, std::uint64_t end) {
    std::optional<TimeNs> added;
    while (first < end) {
      const auto at = by_end_.upper_bound(first);
      if (at == by_end_.end() || at->second.first >= end) break;
      const Range range = at->second;
      by_end_.erase(at);
      add({range.first, first, range.added});
      add({end, range.end, range.added});
      if (!added) added = range.added;
    }
    return added;
  }

 private:
  std::map<std::uint64_t, Range> by_end_;
};

}  // namespace fanwire::feed
