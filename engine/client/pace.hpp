#pragma once

#include "fanwire/types.hpp"

namespace fanwire::client {

/// A reader at the journal's very end keeps taking cache lines that the writer is about to use,
/// which halves the rate of a flood. So in a flood, and only then, it rests between looks.
class Pace {
 public:
  [[nodiscard]] bool resting() noexcept {
    if (rest_until_ == 0) [[likely]] {
      return false;
    }
    if (rest_until_ - __builtin_ia32_rdtsc() > rest_ticks) rest_until_ = 0;
    return rest_until_ != 0;
  }

  /// The reader has come to `next`, and `at_tail` if it found no more.
  void note(Sequence next, bool at_tail) noexcept {
    const std::uint64_t messages = next - window_sequence_;
    if (messages < window_messages || !at_tail) return;
    const std::uint64_t now = __builtin_ia32_rdtsc();
    if (now - window_ticks_ < messages * flood_ticks_per_message) rest_until_ = now + rest_ticks;
    window_sequence_ = next;
    window_ticks_ = now;
  }

 private:
  // With a time-stamp counter near 3 GHz, a flood is over 50 million messages a second, and a rest
  // about 4 microseconds.
  static constexpr std::uint64_t flood_ticks_per_message = 60;
  static constexpr std::uint64_t rest_ticks = 12'000;
  static constexpr std::uint64_t window_messages = 256;

  std::uint64_t rest_until_ = 0;
  std::uint64_t window_ticks_ = 0;
  Sequence window_sequence_ = 0;
};

}  // namespace fanwire::client
