// The replay thread. tests/model/handover.pml checks its hand-overs.
#pragma once

#include <set>
#include <unordered_map>

#include "fanout/fanout.hpp"
#include "replay/cold_worker.hpp"
#include "replay/subscription.hpp"

namespace fanwire::replay {

/// Gives each replay publisher turns until it has caught up, then lends its ring to the sequencer.
/// One whose ring is full parks until its consumer says that it has made room.
class Scheduler {
 public:
  Scheduler(Journal journal, fanout::Fanout& fanout, const base::Placement& placement, Log log);
  ~Scheduler();

  /// `idle` is the eventfd on which the outlet's consumer says that it has made room.
  void listen(const ring::Outlet& outlet, const base::Fd& idle);
  void stop_listening(const base::Fd& idle) noexcept { epoll_.remove(idle); }

  void add(std::shared_ptr<Subscription> subscription);
  void remove(fanout::Identity identity);

  [[nodiscard]] std::uint64_t parks() const noexcept { return parks_.value(); }
  [[nodiscard]] std::uint64_t evictions() const noexcept { return evictions_.value(); }

 private:
  static constexpr std::uint64_t own_token = subscribers_max;

  void post(std::function<void()> task);
  void run();
  void collect_work(int timeout_ms);
  void take_back(std::uint32_t slot);
  void take_turn(Subscription& subscription);
  void take_cold_turn(const std::shared_ptr<Subscription>& subscription, KeySet& key_set);
  void announce(const Subscription& subscription, std::uint32_t written);
  void report_failure(Subscription& subscription, const std::exception& error);
  /// `written` is the ring's count of entries as this thread left it.
  Publisher::Outcome advance(Subscription& subscription, std::uint32_t& written);
  Publisher::Outcome hand_over(Subscription& subscription, KeySet::Turn& keys,
                               std::uint32_t& written);
  void park(Subscription& subscription);
  [[nodiscard]] Subscription* find(fanout::Identity identity) const;

  Journal journal_;
  fanout::Fanout& fanout_;
  Log log_;
  base::Epoll epoll_;

  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  std::atomic<bool> stopping_{false};

  // The thread's own.
  std::unordered_map<std::uint32_t, std::shared_ptr<Subscription>> by_slot_;
  std::deque<fanout::Identity> runnable_;
  std::set<std::pair<std::uint32_t, fanout::Identity>> parked_;  // By outlet number.
  std::vector<fanout::Identity> ahead_of_workers_;  // Each waits for its worker's next step.
  KeySet key_set_;
  Counter parks_;
  Counter evictions_;

  ColdWorker cold_worker_;
  std::thread thread_;
};

}  // namespace fanwire::replay
