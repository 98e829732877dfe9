// The demo's other process, which subscribes.
#pragma once

#include <sys/types.h>

#include "demo/plan.hpp"
#include "demo/tally.hpp"

namespace fanwire::cli::demo {

struct Received {
  std::vector<Tally> tallies;  ///< In the order of Plan::keys.
  TimeNs finished_at = 0;      ///< When the last subscriber had its last message.
  /// If paced: when the first subscriber had each packet's last new message, or 0 if it has none.
  std::vector<TimeNs> arrivals;
};

/// Each pass takes one call to `subscribe` and one to `collect`. Both throw Error if it has died.
class SubscriberProcess {
 public:
  /// It forks, so make it before any thread. Should this process be killed, the other one removes
  /// Plan::dir.
  explicit SubscriberProcess(const Plan& plan);
  SubscriberProcess(const SubscriberProcess&) = delete;
  SubscriberProcess& operator=(const SubscriberProcess&) = delete;
  ~SubscriberProcess();

  /// Returns once every subscriber is live on the next pass's stream.
  void subscribe() const;
  /// Returns once they have all that is due, or have waited in vain for some seconds.
  [[nodiscard]] Received collect(const Pass& pass) const;

  [[nodiscard]] pid_t id() const noexcept { return id_; }

 private:
  std::size_t subscribers_;
  int socket_ = -1;
  pid_t id_ = 0;
};

}  // namespace fanwire::cli::demo
