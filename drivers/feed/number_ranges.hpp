#pragma once

#include <algorithm>
#include <optional>
#include <vector>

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

  /// After this, it does not allocate.
  void reserve() { ranges_.reserve(ranges_max + stale_max + 1); }
  void free_room() {
    drop_stale();
    ranges_.shrink_to_fit();
  }

  void add(const Range& range) {
    if (range.first >= range.end) return;
    ranges_.insert(first_past(range.first), range);
    shrink_to(ranges_max);
  }

  void shrink_to(std::size_t count) {
    for (; ranges_.size() - stale_ > count; ++stale_) {
      const Range& lowest = ranges_[stale_];
      if (!forgotten_) forgotten_ = lowest;
      forgotten_ = {std::min(forgotten_->first, lowest.first),
                    std::max(forgotten_->end, lowest.end),
                    std::min(forgotten_->added, lowest.added)};
    }
    if (stale_ >= stale_max || count == 0) drop_stale();
  }

  /// Calls `visit(const Range&)` for each part that lies between `first` and `end`.
  template <class Visit>
  void for_each_within(std::uint64_t first, std::uint64_t end, const Visit& visit) const {
    if (first >= end) return;
    for (auto at = first_past(first); at != ranges_.end() && at->first < end; ++at) {
      visit(Range{std::max(at->first, first), std::min(at->end, end), at->added});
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
      const auto at = first_past(first);
      if (at == ranges_.end() || at->first >= end) break;
      const Range range = *at;
      ranges_.erase(at);
      add({range.first, first, range.added});
      add({end, range.end, range.added});
      added = std::min(added.value_or(range.added), range.added);
    }
    return added;
  }

 private:
  static constexpr std::size_t stale_max = 1024;

  [[nodiscard]] std::vector<Range>::const_iterator first_past(std::uint64_t number) const {
    return std::ranges::upper_bound(ranges_.begin() + static_cast<std::ptrdiff_t>(stale_),
                                    ranges_.end(), number, {}, &Range::end);
  }
  void drop_stale() {
    ranges_.erase(ranges_.begin(), ranges_.begin() + static_cast<std::ptrdiff_t>(stale_));
    stale_ = 0;
  }

  std::vector<Range> ranges_;       // In order.
  std::size_t stale_ = 0;           // This many at the front are forgotten, but not yet erased.
  std::optional<Range> forgotten_;  // Covers all that were.
};

}  // namespace fanwire::feed
