#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace fanwire::cascade {

/// What one of the cascade's threads sleeps on.
class Bell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    changed_.notify_all();
  }

  /// Until it is rung, or was since the last wait. False if the thread is to stop.
  bool wait(const std::stop_token& stop, std::chrono::nanoseconds at_most) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, at_most, [this] { return rung_; });
    rung_ = false;
    return !stop.stop_requested();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool rung_ = false;
};

/// False if the thread is to stop.
inline bool rest(const std::stop_token& stop, std::chrono::nanoseconds time) {
  return Bell().wait(stop, time);
}

}  // namespace fanwire::cascade
