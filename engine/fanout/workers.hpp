// tests/model/workers.pml checks that no wake-up is lost.
#pragma once

#include "fanout/shard.hpp"
#include "journal/lone_mark.hpp"

namespace fanwire::fanout {

/// Threads that each tail the journal for one shard.
class Workers {
 public:
  /// One for each of the marks, in which it keeps how far it has come. Unless they `sleep`, those
  /// with an audience spin.
  Workers(const Ground& ground, std::span<journal::LoneMark> progress, bool sleep);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  /// For whoever has moved the tail. It wakes one worker at most, and that one wakes the rest.
  void announce() noexcept {
    if (!sleep_) return;
    base::full_fence();
    for (const auto& worker : workers_) {
      if (worker->overslept()) return worker->for_bursts.wake();
    }
  }
  /// Has those without an audience come up to the tail, which no burst makes them do.
  void prompt() noexcept;
  [[nodiscard]] Shard& shard(std::size_t index) noexcept { return workers_[index]->shard; }

 private:
  struct Worker {
    Worker(const Ground& ground, journal::SharedMark& progress);
    void summon() noexcept;
    [[nodiscard]] bool overslept() const noexcept { return for_bursts.parked() && shard.behind(); }
    [[nodiscard]] bool summoned() const noexcept { return shard.command_waiting() || stopping; }

    alignas(128) base::ParkWord for_bursts;
    alignas(128) base::ParkWord for_commands;  // Where it sleeps while it has no audience.
    std::atomic<bool> prompted{false};
    std::atomic<bool> stopping{false};
    Shard shard;
    std::thread thread;
  };

  void stop() noexcept;
  void run(Worker& worker) noexcept;
  void await_burst(Worker& worker) noexcept;

  const base::Placement& placement_;
  bool sleep_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace fanwire::fanout
