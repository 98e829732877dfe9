#include "base/throttled_log.hpp"

#include <fmt/core.h>

#include <utility>

namespace fanwire::base {

bool ThrottledLog::admit() {
  using std::chrono::seconds;
  const auto now = std::chrono::steady_clock::now();
  if (paid_until_ > now + seconds(burst_lines - 1)) {
    ++held_back_;
    return false;
  }
  paid_until_ = std::max(paid_until_, now) + seconds(1);
  flush();
  return true;
}

void ThrottledLog::flush() {
  if (held_back_ == 0) return;
  log_(fmt::format("{} more such reports are not shown", std::exchange(held_back_, 0)));
}

}  // namespace fanwire::base
