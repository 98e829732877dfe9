#include "fanout/waker.hpp"

#include "fanout/prefault.hpp"

namespace fanwire::fanout {

Waker::Waker(const base::Placement& placement) {
  touched_.reserve(subscribers_max);
  followers_.reserve(subscribers_max);
  thread_ = placement.start("fw-wake", [this] { run(); });
}

Waker::~Waker() {
  stopping_ = true;
  park_.fence_and_wake();
  thread_.join();
}

void Waker::open(ring::Outlet& outlet) {
  const std::scoped_lock lock(mutex_);
  if (const std::size_t first = outlets_.size(); outlet.number >= first) {
    constexpr std::size_t step = 512;
    outlets_.resize((outlet.number / step + 1) * step);
    prefault(touched_.data(), first, outlets_.size());
    prefault(followers_.data(), first, outlets_.size());
  }
  outlets_[outlet.number] = &outlet;
}

void Waker::close(const ring::Outlet& outlet) {
  const std::scoped_lock lock(mutex_);
  outlets_[outlet.number] = nullptr;
}

void Waker::add_follower(ring::Outlet& outlet) {
  if (!outlet.sleeps || outlet.followers++ != 0) return;
  outlet.follower_rank = static_cast<std::uint32_t>(followers_.size());
  followers_.push_back(&outlet);
}

void Waker::remove_follower(ring::Outlet& outlet) noexcept {
  if (!outlet.sleeps || --outlet.followers != 0) return;
  followers_[outlet.follower_rank] = followers_.back();
  followers_.back()->follower_rank = outlet.follower_rank;
  followers_.pop_back();
}

void Waker::wake() noexcept {
  base::full_fence();
  bool delegate = followers_.size() > followers_checked_max;
  const ring::Outlet* first = nullptr;
  const auto consider = [&](const ring::Outlet* outlet) {
    if (outlet == first || !outlet->page->park.parked()) return;
    if (first == nullptr) {
      first = outlet;
    } else {
      asked_.insert(outlet->number);
      delegate = true;
    }
  };
  if (delegate) {
    // order(index): the thread sees the burst that this announces.
    followers_asked_.store(true, std::memory_order_release);
  } else {
    for (const ring::Outlet* outlet : followers_) consider(outlet);
  }
  for (ring::Outlet* outlet : touched_) {
    outlet->touched = false;
    consider(outlet);
  }
  touched_.clear();

  if (delegate) {
    if (first != nullptr) asked_.insert(first->number);
    park_.fence_and_wake();
  } else if (first != nullptr) {
    first->wake();
  }
}

void Waker::run() {
  for (;;) {
    park_.await([&] { return stopping_ || followers_asked_ || asked_.occupied(); });
    if (stopping_) return;
    const std::scoped_lock lock(mutex_);
    asked_.drain([&](std::uint32_t number) {
      if (outlets_[number] != nullptr) outlets_[number]->wake();
    });
    if (!followers_asked_.exchange(false)) continue;
    for (const ring::Outlet* outlet : outlets_) {
      if (outlet != nullptr && outlet->followers != 0 && outlet->page->park.parked())
        outlet->wake();
    }
  }
}

}  // namespace fanwire::fanout
