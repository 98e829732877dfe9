#pragma once

#include "base/park.hpp"
#include "base/placement.hpp"

namespace fanwire::fanout {

/// A thread that makes memory ready ahead of the sequencer and the workers, when they ask.
class Provisioner {
 public:
  ~Provisioner() { stop(); }

  void start(const base::Placement& placement, std::function<void()> provide) {
    thread_ = placement.start("fw-memory", [this, provide = std::move(provide)] {
      while (park_.await([&] { return stopping_ || asked_; }) && !stopping_) {
        asked_ = false;
        provide();
      }
    });
  }
  void ask() noexcept {
    asked_ = true;
    park_.fence_and_wake();
  }
  void stop() noexcept {
    stopping_ = true;
    ask();
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::atomic<bool> asked_{false};
  std::atomic<bool> stopping_{false};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::fanout
