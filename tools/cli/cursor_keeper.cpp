#include "cursor_keeper.hpp"

#include <algorithm>

#include "output.hpp"

namespace fanwire::cli {

void CursorKeeper::keep_up() {
  const auto now = std::chrono::steady_clock::now();
  if (now < due_) return;
  due_ = now + period;
  commit_through(bytes_taken());
}

void CursorKeeper::finish() { commit_through(bytes_delivered()); }

void CursorKeeper::commit_through(std::uint64_t bytes) {
  const auto rest = std::ranges::upper_bound(waiting_, bytes, {}, &Waiting::end);
  if (rest == waiting_.end() && !held_) {
    subscription_.commit();  // Also past the other keys' messages that followed.
  } else if (rest != waiting_.begin()) {
    subscription_.commit(std::prev(rest)->sequence);
  }
  waiting_.erase(waiting_.begin(), rest);
}

}  // namespace fanwire::cli
