#pragma once

#include "fanout/baton.hpp"
#include "fanout/dispatcher.hpp"
#include "fanout/filter.hpp"
#include "fanout/provisioner.hpp"
#include "fanout/stopwatch.hpp"

namespace fanwire::fanout {

/// What every shard of a stream works from.
struct Ground {
  const journal::KeyDictionary& dictionary;
  const journal::Segment& segment;  ///< It holds the tail.
  const journal::Progress& journal;
  const base::Placement& placement;
  Returns& returns;
  Provisioner& provisioner;
};

/// The subscribers that one thread serves: the sequencer, or a worker. Long changes reach its
/// tables as many short commands, so that none holds up the live path.
class Shard {
 public:
  /// It keeps how far it has come in `progress`. `summon` brings its worker, if it has one.
  Shard(const Ground& ground, journal::SharedMark& progress, std::function<void()> summon = {});

  // For the thread that serves it.

  /// After each burst.
  void deliver(journal::Mark tail) noexcept {
    baton_.carry([&] { dispatcher_.advance(tail); });
  }
  /// With no burst to deliver.
  void run_commands() noexcept {
    if (baton_.command_waiting()) deliver(journal_.tail.load());
  }
  /// For a worker: delivers a bounded part of what is journalled, and runs any waiting command.
  void step() noexcept;
  [[nodiscard]] bool has_audience() const noexcept { return dispatcher_.has_audience(); }

  // For any thread.

  [[nodiscard]] bool command_waiting() const noexcept { return baton_.command_waiting(); }
  [[nodiscard]] journal::Mark progress() const noexcept { return progress_.load(); }
  [[nodiscard]] bool behind() const noexcept {
    return progress().place != journal_.tail.load().place;
  }
  /// Whether its worker needs more than one step to the tail. If so, it signals the returns' event
  /// after the next one.
  [[nodiscard]] bool lags() noexcept;
  /// Enters the identity under the filter's keys. If it throws, that must still be disconnected.
  void connect(Identity identity, Lease& lease, const Filter& filter);
  void disconnect(Identity identity, Lease& lease, bool wanted_everything);
  /// Does part of a sweep of its tables. False once that is complete.
  bool sweep_some();
  void with_dispatcher(const std::function<void(Dispatcher&)>& command);
  [[nodiscard]] Waker& waker() noexcept { return waker_; }
  /// For the provisioner: makes room for that many keys, and for their tables to grow.
  void provide(std::uint32_t keys);
  /// Adds its share to each.
  void add_counters(std::map<std::string, std::uint64_t>& counters);
  [[nodiscard]] std::uint64_t overruns() const noexcept { return overruns_.value(); }

 private:
  void enter_keys(Identity identity, const Filter& filter);
  template <class Add>
  void add_in_steps(std::size_t count, std::size_t per_step, Add&& add);

  const journal::KeyDictionary& dictionary_;
  const journal::Progress& journal_;
  const journal::SharedMark& progress_;
  Returns& returns_;
  Arena arena_;
  std::atomic<bool> keyed_{false};  // It has had a subscriber with keys, so it needs its arena.
  Waker waker_;
  Dispatcher dispatcher_;
  Baton baton_;
  Stopwatch stopwatch_;
  Counter disconnect_ns_;
  Counter overruns_;
  std::atomic<bool> steps_are_bounded_{false};  // Its worker has live rings.
  std::atomic<bool> step_awaited_{false};
};

}  // namespace fanwire::fanout
