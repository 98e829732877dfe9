#include "cascade/lease.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/threads.hpp"

namespace fanwire::cascade {

Lease::Lease(const Etcd& etcd, std::chrono::seconds ttl, Bell& bell, Log log)
    : etcd_(etcd),
      ttl_(ttl),
      bell_(bell),
      log_(std::move(log)),
      renewed_at_(Clock::now()),
      id_(etcd_.grant(ttl_)),
      thread_(base::start_stoppable("fw-lease",
                                    [this](const std::stop_token& stop) { run(stop, etcd_); })) {}

Lease::~Lease() {
  thread_ = {};
  try {
    if (held() != LeaseId::none) etcd_.revoke(id_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it will run out by itself.
  }
}

LeaseId Lease::held() const {
  return Clock::now() - renewed_at_.load() < ttl_ ? id_.load() : LeaseId::none;
}

void Lease::run(const std::stop_token& stop, const Etcd& shared) {
  Etcd etcd(shared);
  const std::stop_callback on_stop(stop, [&etcd] { etcd.interrupt(); });
  const auto period = std::chrono::milliseconds(ttl_) / 4;
  bool lost = false;
  for (bool failed = false; rest(stop, failed ? period / 2 : period);) {
    try {
      renew(etcd);
      failed = false;
      if (std::exchange(lost, false)) log_("etcd is within reach again");
    } catch (const Error& error) {
      failed = true;
      if (held() == LeaseId::none && !stop.stop_requested() && !std::exchange(lost, true)) {
        log_(fmt::format("{}; data flows on by the last plans", error.what()));
      }
    }
  }
}

void Lease::renew(Etcd& etcd) {
  const LeaseId before = held();
  const Clock::time_point sent = Clock::now();
  // A silent endpoint must leave time to ask another.
  const auto timeout = std::chrono::milliseconds(ttl_) / (before == LeaseId::none ? 1 : 3);
  if (!etcd.keep_alive(id_, timeout)) {
    std::chrono::seconds ttl = ttl_;
    id_ = etcd.grant(ttl);
    log_("its etcd lease had ended, so it has joined again");
  }
  renewed_at_ = sent;
  if (id_ != before) bell_.ring();
}

}  // namespace fanwire::cascade
