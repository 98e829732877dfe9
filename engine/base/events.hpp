// Waiting on descriptors.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <span>

#include "base/fd.hpp"

namespace fanwire::base {

[[nodiscard]] Fd make_eventfd();
/// Safe in a signal handler.
void signal_eventfd(const Fd& event) noexcept;

class Epoll {
 public:
  /// How eventfds are watched: each signal is one event, and nobody needs to read them.
  static constexpr std::uint32_t signals = EPOLLIN | EPOLLET;

  Epoll();
  explicit Epoll(Fd fd) noexcept : fd_(std::move(fd)) {}

  void add(int fd, std::uint32_t events, std::uint64_t token = 0);
  void add(const Fd& fd, std::uint32_t events, std::uint64_t token = 0) {
    add(fd.get(), events, token);
  }
  /// Closing is not enough for a descriptor that another process also holds.
  void remove(int fd) noexcept;
  void remove(const Fd& fd) noexcept { remove(fd.get()); }
  /// Empty at the timeout or on a signal. -1 waits for ever. One thread at a time may wait.
  std::span<const epoll_event> wait(int timeout_ms) noexcept;

  [[nodiscard]] const Fd& fd() const noexcept { return fd_; }
  [[nodiscard]] Fd release() && noexcept { return std::move(fd_); }

 private:
  Fd fd_;
  std::array<epoll_event, 64> ready_{};
};

}  // namespace fanwire::base
