#pragma once

#include <condition_variable>
#include <deque>

#include "base/placement.hpp"
#include "replay/key_set.hpp"

namespace fanwire::replay {

/// Takes the steps that wait for the disk, on a thread of its own, so that a cold replay delays no
/// warm one.
class ColdWorker {
 public:
  explicit ColdWorker(const base::Placement& placement)
      : thread_(placement.start("fw-read", [this] { run(); })) {}
  ~ColdWorker() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    wanted_.notify_one();
    thread_.join();
  }

  void post(std::function<void(KeySet&)> job) {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    wanted_.notify_one();
  }

 private:
  void run() {
    for (;;) {
      std::unique_lock lock(mutex_);
      wanted_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
      if (stopping_) return;
      const auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job(key_set_);
    }
  }

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::deque<std::function<void(KeySet&)>> jobs_;
  KeySet key_set_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace fanwire::replay
