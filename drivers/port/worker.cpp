#include "port/worker.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>

namespace fanwire::port {
namespace {

/// A new thread inherits the mask, so there is no moment at which it could take a signal.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Bell::Bell() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot make an eventfd") {}

void Bell::ring() const noexcept { eventfd_write(event_.get(), 1); }

void Bell::silence() const noexcept {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

Worker::~Worker() {
  stopping_ = true;
  bell_.ring();
  if (thread_.joinable()) thread_.join();
}

void Worker::start(const char* name, std::function<void()> body, const Bell* when_done) try {
  const BlockedSignals blocked;
  thread_ = std::thread([this, name, body = std::move(body), when_done] {
    pthread_setname_np(pthread_self(), name);
    try {
      body();
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): it only unwinds.
    }
    done_ = true;
    if (when_done != nullptr) when_done->ring();
  });
} catch (const std::system_error&) {
  throw Error(std::string("cannot start the thread ") + name +
              ": a limit is reached (ulimit -u, pids.max or ulimit -v)");
}

void Worker::sleep(std::span<pollfd> watched, Clock::time_point deadline) {
  check_stop();
  watched_.assign(watched.begin(), watched.end());
  watched_.push_back({bell_.descriptor(), POLLIN, 0});
  const auto left = std::lldiv(std::max(deadline - Clock::now(), {}).count(), std::nano::den);
  const timespec timeout{left.quot, left.rem};
  ppoll(watched_.data(), watched_.size(), deadline == never ? nullptr : &timeout, nullptr);
  std::copy_n(watched_.begin(), watched.size(), watched.begin());
  if (watched_.back().revents != 0) bell_.silence();
  check_stop();
}

}  // namespace fanwire::port
