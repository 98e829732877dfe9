#pragma once

#include "base/headroom.hpp"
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
        is_limited_ = base::address_limit() != RLIM_INFINITY;
        provide();
      }
    });
  }
  void ask() noexcept {
    asked_ = true;
    park_.fence_and_wake();
  }
  /// Whether the address space had a limit when it was last asked. This makes no system call.
  [[nodiscard]] bool is_limited() const noexcept { return is_limited_; }
  void stop() noexcept {
    stopping_ = true;
    ask();
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::atomic<bool> asked_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> is_limited_{base::address_limit() != RLIM_INFINITY};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::fanout
