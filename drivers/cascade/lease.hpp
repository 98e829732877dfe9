#pragma once

#include <thread>

#include "cascade/bell.hpp"
#include "cascade/etcd.hpp"

namespace fanwire::cascade {

/// Keeps a lease alive, on a thread that does nothing else, and takes a new one if it ends.
class Lease {
 public:
  /// Throws Error if etcd grants none. It rings `bell` when it has a lease again.
  Lease(const Etcd& etcd, std::chrono::seconds ttl, Bell& bell, Log log);
  /// Revokes it, if etcd is within reach.
  ~Lease();

  /// None once it may have ended, by this host's own clock.
  [[nodiscard]] LeaseId held() const;
  [[nodiscard]] std::chrono::seconds ttl() const noexcept { return ttl_; }

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop, const Etcd& shared);
  void renew(Etcd& etcd);

  Etcd etcd_;
  std::chrono::seconds ttl_;
  Bell& bell_;
  Log log_;
  std::atomic<Clock::time_point> renewed_at_;  // When the request was sent.
  std::atomic<LeaseId> id_;
  std::jthread thread_;
};

}  // namespace fanwire::cascade
