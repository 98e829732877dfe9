#include "base/park.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <array>

#include "base/error.hpp"
#include "base/events.hpp"

namespace fanwire::base {

static_assert(ParkWord::words_max == FUTEX_WAITV_MAX);

timespec to_timespec(std::chrono::nanoseconds time) noexcept {
  return {time.count() / 1'000'000'000, time.count() % 1'000'000'000};
}

void ParkWord::wake(const Fd& event) noexcept {
  const std::uint32_t how = word_.exchange(awake, std::memory_order_relaxed);
  if (how == on_descriptor) {
    signal_eventfd(event);
  } else if (how != awake) {
    syscall(SYS_futex, &word_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
  }
}

void ParkWord::check_kernel() {
  if (syscall(SYS_futex_waitv, nullptr, 0, 0, nullptr, 0) != 0 && errno != EINVAL) {
    fail_errno("fanwire needs the futex_waitv system call of Linux 5.16 or later");
  }
}

void ParkWord::sleep(std::span<ParkWord* const> words, Deadline deadline) noexcept {
  std::array<futex_waitv, words_max> waiters;
  for (std::size_t i = 0; i < words.size(); ++i) {
    waiters[i] = {on_futex, reinterpret_cast<std::uintptr_t>(&words[i]->word_), FUTEX_32, 0};
  }
  const timespec until = deadline ? to_timespec(deadline->time_since_epoch()) : timespec{};
  syscall(SYS_futex_waitv, waiters.data(), words.size(), 0, deadline ? &until : nullptr,
          CLOCK_MONOTONIC);
}

}  // namespace fanwire::base
