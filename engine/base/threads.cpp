#include "base/threads.hpp"

#include <pthread.h>

#include <system_error>

#include "base/error.hpp"

namespace fanwire::base {
namespace {

template <class Thread, class... Arguments>
Thread start(const char* name, std::function<void(const Arguments&...)> body) try {
  const BlockedSignals blocked;
  return Thread([name, body = std::move(body)](const Arguments&... arguments) {
    pthread_setname_np(pthread_self(), name);
    body(arguments...);
  });
} catch (const std::system_error&) {
  fail(
      "cannot start the thread {}: the limit of threads (ulimit -u, or the cgroup's pids.max) or "
      "of address space (ulimit -v) is reached",
      name);
}

}  // namespace

BlockedSignals::BlockedSignals() noexcept {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::thread start_thread(const char* name, std::function<void()> body) {
  return start<std::thread>(name, std::move(body));
}

std::jthread start_stoppable(const char* name, std::function<void(const std::stop_token&)> body) {
  return start<std::jthread, std::stop_token>(name, std::move(body));
}

}  // namespace fanwire::base
