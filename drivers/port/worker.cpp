#include "port/worker.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/events.hpp"
#include "base/threads.hpp"

namespace fanwire::port {

Bell::Bell() : event_(base::make_eventfd()) {}

void Bell::ring() const noexcept { base::signal_eventfd(event_); }

void Bell::silence() const noexcept {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

Worker::~Worker() {
  stopping_ = true;
  bell_.ring();
  if (thread_.joinable()) thread_.join();
}

void Worker::start(const char* name, std::function<void()> body, const Bell* when_done) {
  thread_ = base::start_thread(name, [this, body = std::move(body), when_done] {
    try {
      body();
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): it only unwinds.
    }
    done_ = true;
    if (when_done != nullptr) when_done->ring();
  });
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
