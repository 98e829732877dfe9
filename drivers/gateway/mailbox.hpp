// How work passes between the gateway's loop and other threads.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "port/worker.hpp"

namespace fanwire::gateway {

/// Any thread posts jobs, and one runs them, in order.
class Mailbox {
 public:
  using Job = std::function<void()>;

  /// `bell` wakes the thread that runs them.
  explicit Mailbox(const port::Bell& bell) : bell_(bell) {}

  void post(Job job) {
    {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(std::move(job));
      any_ = true;
    }
    bell_.ring();
  }

  [[nodiscard]] bool has_jobs() const noexcept { return any_; }

  /// Runs the oldest, if there is one. The lock is taken only then.
  bool run_one() {
    if (!any_) return false;
    Job job;
    {
      const std::scoped_lock lock(mutex_);
      job = std::move(jobs_.front());
      jobs_.pop_front();
      any_ = !jobs_.empty();
    }
    job();
    return true;
  }

 private:
  const port::Bell& bell_;
  std::atomic<bool> any_{false};
  std::mutex mutex_;
  std::deque<Job> jobs_;
};

/// A thread for jobs that may wait for the engine or the disk. At its end, it drops the rest.
class Helper {
 public:
  Helper(const char* name, const std::function<void()>& place_thread) {
    worker_->start(name, [this, &worker = *worker_, place_thread] {
      if (place_thread) place_thread();
      for (;; worker.check_stop()) {
        if (!jobs_.run_one()) worker.sleep({}, port::Worker::never);
      }
    });
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() { worker_.reset(); }

  /// The job must not throw.
  void post(Mailbox::Job job) { jobs_.post(std::move(job)); }

 private:
  std::optional<port::Worker> worker_{std::in_place};
  Mailbox jobs_{worker_->bell()};
};

}  // namespace fanwire::gateway
