#pragma once

#include <condition_variable>
#include <deque>

#include "base/placement.hpp"
#include "replay/publisher.hpp"

namespace fanwire::replay {

/// Waits for the disk on a thread of its own, so that a cold replay delays no warm one.
class PageReader {
 public:
  explicit PageReader(const base::Placement& placement)
      : thread_(placement.start("fw-read", [this] { run(); })) {}
  ~PageReader() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    wanted_.notify_one();
    thread_.join();
  }

  void read(ColdPages pages, std::function<void()> then) {
    const std::scoped_lock lock(mutex_);
    jobs_.emplace_back(std::move(pages), std::move(then));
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
      job.first.read_in();
      job.second();
    }
  }

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::deque<std::pair<ColdPages, std::function<void()>>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace fanwire::replay
