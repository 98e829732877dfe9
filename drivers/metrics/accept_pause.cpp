#include "metrics/accept_pause.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <thread>

namespace {
thread_local bool pauses = false;
}

void fanwire::metrics::pause_after_failed_accepts() noexcept { pauses = true; }

// CivetWeb ignores a failed accept, has no callback for it and takes no socket of ours, so this
// takes the place of the C library's. For any other thread it does just what that does.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved.
extern "C" [[gnu::visibility("default")]] int accept(int listener, sockaddr* address,
                                                     socklen_t* size) {
  const int accepted = accept4(listener, address, size, 0);
  const int error = errno;
  // The connection stays in the queue, and nothing announces a free descriptor.
  if (accepted < 0 && pauses &&
      (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    errno = error;
  }
  return accepted;
}
