#include "base/events.hpp"

#include <sys/eventfd.h>

#include "base/error.hpp"

namespace fanwire::base {

Fd make_eventfd() { return Fd::or_throw(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "an eventfd"); }

void signal_eventfd(const Fd& event) noexcept { eventfd_write(event.get(), 1); }

Epoll::Epoll() : fd_(Fd::or_throw(epoll_create1(EPOLL_CLOEXEC), "an epoll descriptor")) {}

void Epoll::add(int fd, std::uint32_t events, std::uint64_t token) {
  epoll_event event{events, {.u64 = token}};
  if (epoll_ctl(fd_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    fail_errno("cannot watch a descriptor");
  }
}

void Epoll::remove(int fd) noexcept { epoll_ctl(fd_.get(), EPOLL_CTL_DEL, fd, nullptr); }

std::span<const epoll_event> Epoll::wait(int timeout_ms) noexcept {
  const int count =
      epoll_wait(fd_.get(), ready_.data(), static_cast<int>(ready_.size()), timeout_ms);
  return {ready_.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

}  // namespace fanwire::base
