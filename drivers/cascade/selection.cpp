#include "cascade/selection.hpp"

#include <algorithm>
#include <tuple>

namespace fanwire::cascade {
namespace {

/// Those with children first, since leaving them out moves the children. A tier's incumbents are
/// not told apart by load, which only their own children would make differ.
auto rank(const Candidate& node) {
  const Standing& standing = node.standing;
  return std::tuple(standing.trust, !standing.carries, ~standing.subscribers, ~standing.relays,
                    node.was != nullptr ? ~Share{node.was->slots} : node.load, ~node.room,
                    node.address);
}

}  // namespace

Selection::Selection(std::vector<Candidate> candidates, std::uint32_t origin_room)
    : candidates_(std::move(candidates)), origin_room_(origin_room) {
  std::ranges::sort(candidates_, {}, rank);
  for (const Candidate& node : candidates_) {
    if (node.was == nullptr) {
      reserve_.push_back(&node);
      continue;
    }
    if (incumbents_.size() <= node.height) incumbents_.resize(node.height + 1);
    incumbents_[node.height].push_back(&node);
  }
  // The top has the spares, and is the first to be done without.
  std::for_each(incumbents_.rbegin(), incumbents_.rend(), [this](const Level& level) {
    reserve_.insert(reserve_.end(), level.rbegin(), level.rend());
  });
}

std::optional<Levels> Selection::full(std::uint64_t subscribers, std::size_t first_width) {
  restart();
  Levels levels;
  for (std::uint64_t below = subscribers;; below = levels.back().size()) {
    const std::size_t height = levels.size();
    Level& level = levels.emplace_back();
    const auto suffices = [below](const Candidate* node) { return node->room >= below; };
    if (height < incumbents_.size()) {
      for (const Candidate* node : incumbents_[height]) {
        if (suffices(node) && take(level, node)) break;
      }
    }
    if (!fill(level, height, below)) return std::nullopt;
    const auto strongest = std::ranges::find_if(level, suffices);
    if (strongest == level.end()) continue;

    std::rotate(level.begin(), strongest, strongest + 1);
    if (level.size() > first_width) level.resize(first_width);
    while (level.size() < first_width && extend(level, height)) {
    }
    return levels;
  }
}

std::optional<Levels> Selection::lean(std::uint64_t subscribers) {
  restart();
  Levels levels;
  for (std::uint64_t below = subscribers; below > origin_room_; below = levels.back().size()) {
    const std::size_t height = levels.size();
    if (!fill(levels.emplace_back(), height, below)) return std::nullopt;
  }
  return levels;
}

void Selection::restart() {
  taken_.assign(candidates_.size(), false);
  next_incumbent_.assign(incumbents_.size(), 0);
  next_in_reserve_ = 0;
}

bool Selection::fill(Level& level, std::size_t height, std::uint64_t children) {
  for (std::uint64_t room = level.empty() ? 0 : level.front()->room; room < children;
       room += level.back()->room) {
    if (!extend(level, height)) return false;
  }
  return true;
}

bool Selection::extend(Level& level, std::size_t height) {
  const auto take_next = [&](const Level& from, std::size_t& next) {
    while (next < from.size()) {
      if (take(level, from[next++])) return true;
    }
    return false;
  };
  return (height < incumbents_.size() && take_next(incumbents_[height], next_incumbent_[height])) ||
         take_next(reserve_, next_in_reserve_);
}

bool Selection::take(Level& level, const Candidate* candidate) {
  const auto index = static_cast<std::size_t>(candidate - candidates_.data());
  if (taken_[index]) return false;
  taken_[index] = true;
  level.push_back(candidate);
  return true;
}

}  // namespace fanwire::cascade
