#pragma once

#include "client/attention.hpp"
#include "fanwire/subscriber.hpp"

namespace fanwire::client {

/// What a poller's sessions share.
struct PollerContext {
  explicit PollerContext(Wait its_wait) : wait(its_wait) {
    if (wait == Wait::futex) base::ParkWord::check_kernel();
    if (wait != Wait::descriptor) return;
    sleep_on_descriptors();
    attention.park.park(base::ParkWord::on_descriptor);
  }

  void sleep_on_descriptors() { epoll.emplace().add(attention.make_event(), base::Epoll::signals); }

  Wait wait;
  Attention attention;
  /// For Wait::descriptor, and for Wait::futex once it must wake for a socket too.
  std::optional<base::Epoll> epoll;
  std::size_t open_subscriptions = 0;
  /// When it needs a look even if nothing comes. Each look lowers it.
  base::SteadyClock::time_point due = base::SteadyClock::time_point::max();
};

}  // namespace fanwire::client
