#pragma once

#include <algorithm>
#include <array>

namespace fanwire::stream {

/// Chooses which of an engine's streams a pass of the sequencer polls, so that quiet ones do not
/// slow the busy: the few that last had work, and some of the others in turn.
class Rota {
 public:
  /// Calls `poll(index)` for some of `count` streams, or for `all`, and sums what that returns.
  template <class Poll>
  std::size_t pass(std::size_t count, bool all, Poll&& poll) {
    std::size_t work = 0;
    if (count <= busy_.size() + turns_min) {
      for (std::size_t index = 0; index < count; ++index) work += poll(index);
      return work;
    }
    for (const std::size_t index : busy_) work += index < count ? poll(index) : 0;
    // A pass that has much to do takes long in any case, and the others must not wait for many.
    for (std::size_t left = all ? count : std::min(count, turns_min + 4 * work); left > 0; --left) {
      next_ = next_ + 1 < count ? next_ + 1 : 0;
      const std::size_t found = poll(next_);
      if (found != 0 && std::ranges::find(busy_, next_) == busy_.end())
        busy_[replaced_++ % busy_.size()] = next_;
      work += found;
    }
    return work;
  }

 private:
  static constexpr std::size_t turns_min = 4;

  std::array<std::size_t, 4> busy_{0, 1, 2, 3};
  std::size_t replaced_ = 0;
  std::size_t next_ = 0;
};

}  // namespace fanwire::stream
