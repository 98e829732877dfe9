#include "feed/holes.hpp"

#include <algorithm>

namespace fanwire::feed {

bool Holes::take(std::uint64_t first, std::uint64_t end, Instant now) noexcept {
  if (first > end_) {
    if (is_full()) {
      holes_.back().end = first;
    } else {
      holes_.push_back({end_, first, now});
    }
  }
  bool is_new = end > std::max(first, end_);
  end_ = std::max(end_, end);
  if (first == end) return false;

  auto hole = std::ranges::upper_bound(holes_, first, {}, &Hole::end);
  while (hole != holes_.end() && hole->first < end) {
    is_new = true;
    hole->tries = 0;
    if (first <= hole->first && end >= hole->end) {
      hole = holes_.erase(hole);
      continue;
    }
    if (first <= hole->first) {
      hole->first = end;
    } else if (end >= hole->end) {
      hole->end = first;
    } else if (!is_full()) {
      Hole rest = *hole;
      rest.first = end;
      hole->end = first;
      hole = holes_.insert(hole + 1, rest);
    }
    ++hole;
  }
  return is_new;
}

void Holes::pass(std::uint64_t number) noexcept {
  end_ = std::max(end_, number);
  holes_.erase(holes_.begin(), std::ranges::upper_bound(holes_, number, {}, &Hole::end));
  if (!empty()) holes_.front().first = std::max(holes_.front().first, number);
}

void Holes::cut(std::uint64_t number) noexcept {
  end_ = std::min(end_, number);
  holes_.erase(std::ranges::lower_bound(holes_, number, {}, &Hole::first), holes_.end());
  if (!empty()) holes_.back().end = std::min(holes_.back().end, number);
}

void Holes::reopen(std::uint64_t first, std::uint64_t end, Instant now) noexcept {
  if (first >= end) return;
  Hole hole = !empty() && holes_.front().first == first ? holes_.front() : Hole{first, end, now};
  hole.end = end;
  pass(end);
  if (is_full()) {
    holes_.front().first = first;
  } else {
    holes_.insert(holes_.begin(), hole);
  }
}

}  // namespace fanwire::feed
