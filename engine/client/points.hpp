// Between a Point, which holds in every copy of a stream, and a place in this copy.
#pragma once

#include "client/view.hpp"

namespace fanwire::client {

/// Throws BookmarkRefused for what journal::carry_over threw.
[[noreturn]] void refuse_fork(const Error& cause);

[[nodiscard]] Point point_of(View& view, journal::Mark mark);

/// Where this journal has a point of the bookmark's. Throws BookmarkRefused.
[[nodiscard]] journal::Mark mark_of(View& view, const Bookmark& bookmark, Point point);

/// Knows the point of each mark that one subscription comes to, without reading the journal again.
class Trail {
 public:
  void start(journal::Mark mark, Point point) { gaps_.assign(point.gaps, mark); }
  /// It has been told of a feed's gap that ends at `after`. It will not ask about any point before
  /// the sequence `passed`.
  void add_gap(journal::Mark after, Sequence passed) {
    // One that is not before this was cut at a fork, or is this, told again.
    std::erase_if(gaps_, [&](journal::Mark gap) {
      return gap.sequence < passed || gap.place >= after.place;
    });
    gaps_.push_back(after);
  }
  [[nodiscard]] Point point_of(journal::Mark mark) const noexcept {
    const auto behind = std::count_if(gaps_.begin(), gaps_.end(), [&](journal::Mark gap) {
      return gap.sequence == mark.sequence && gap.place <= mark.place;
    });
    return {mark.sequence, static_cast<std::uint32_t>(behind)};
  }

 private:
  std::vector<journal::Mark> gaps_;
};

}  // namespace fanwire::client
