#include "base/threads.hpp"

#include <pthread.h>

#include <system_error>

#include "base/error.hpp"

namespace fanwire::base {

BlockedSignals::BlockedSignals() noexcept {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::thread start_thread(const char* name, std::function<void()> body) try {
  const BlockedSignals blocked;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
} catch (const std::system_error&) {
  fail(
      "cannot start the thread {}: the limit of threads (ulimit -u, or the cgroup's pids.max) or "
      "of address space (ulimit -v) is reached",
      name);
}

}  // namespace fanwire::base
