// A thread of a driver, and how it sleeps.
#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <span>
#include <thread>
#include <vector>

#include "base/fd.hpp"

namespace fanwire::port {

/// A descriptor that any thread can make readable.
class Bell {
 public:
  Bell();
  void ring() const noexcept;
  void silence() const noexcept;
  [[nodiscard]] int descriptor() const noexcept { return event_.get(); }

 private:
  base::Fd event_;
};

/// Declare it after all that its thread uses, so that the thread ends first.
class Worker {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point never = Clock::time_point::max();

  /// Unwinds the thread, from wherever it waits.
  struct Stopped {};

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// The thread takes no signals. Once it is `done`, it rings `when_done`.
  void start(const char* name, std::function<void()> body, const Bell* when_done = nullptr);

  [[nodiscard]] const Bell& bell() const noexcept { return bell_; }
  [[nodiscard]] bool done() const noexcept { return done_; }

  // These are for the thread itself, and throw Stopped.

  void check_stop() const {
    if (stopping_) throw Stopped();
  }
  /// Until one of these is ready, the bell rings or the deadline comes.
  void sleep(std::span<pollfd> watched, Clock::time_point deadline);

 private:
  Bell bell_;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> done_{false};
  std::vector<pollfd> watched_;
  std::thread thread_;
};

}  // namespace fanwire::port
