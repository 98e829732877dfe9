#pragma once

#include "base/events.hpp"
#include "base/park.hpp"

namespace fanwire::client {

/// Tells a poller that it has something to do besides reading its rings.
class Attention {
 public:
  /// Safe from any thread and from a signal handler.
  void raise() noexcept {
    raised_.exchange(true);  // It also reads, which orders it after `make_event`.
    park.fence_and_wake(event_);
  }
  [[nodiscard]] bool raised() const noexcept {
    // Relaxed: a hint, which `take` reads again in order.
    return raised_.load(std::memory_order_relaxed);
  }
  void take() noexcept { raised_.exchange(false); }
  /// Before the first park on a descriptor. Until then `raise` does not look at it.
  const base::Fd& make_event() { return event_ = base::make_eventfd(); }
  [[nodiscard]] const base::Fd& event() const noexcept { return event_; }

  base::ParkWord park;

 private:
  std::atomic<bool> raised_{false};
  base::Fd event_;
};

/// What the monitor has to tell one session.
struct News {
  explicit News(Attention& its_attention) : attention(its_attention) {}

  Attention& attention;
  std::atomic<bool> engine_lost{false};
  std::atomic<bool> look_again{false};
};

}  // namespace fanwire::client
