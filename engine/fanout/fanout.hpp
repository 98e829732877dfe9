#pragma once

#include "fanout/baton.hpp"
#include "fanout/dispatcher.hpp"
#include "fanout/filter.hpp"

namespace fanwire::fanout {

/// A stream's fan-out as its threads see it. Long changes reach the tables as many short commands,
/// so that none holds up the live path.
class Fanout {
 public:
  Fanout(const journal::KeyDictionary& dictionary, const journal::Segment& segment,
         const journal::SharedMark& tail, journal::SharedMark& progress,
         const base::Placement& placement);

  /// For the sequencer, after each burst.
  void deliver(journal::Mark tail) noexcept {
    baton_.carry([&] { dispatcher_.advance(tail); });
  }
  /// For a sequencer with no burst to deliver.
  bool run_commands() noexcept {
    if (!baton_.command_waiting()) return false;
    deliver(tail_.load());
    return true;
  }

  /// Takes a slot and enters it under the filter's keys. Throws Error at the subscriber limit.
  [[nodiscard]] Identity connect(std::uint64_t who, Lease& lease, const Filter& filter);
  void disconnect(Identity identity, Lease& lease, bool wanted_everything);
  /// Does part of the periodic sweep. False once it is complete.
  bool sweep_some();
  /// Runs `command` when all that is journalled has been fanned out.
  void with_dispatcher(const std::function<void(Dispatcher&)>& command);

  [[nodiscard]] Waker& waker() noexcept { return waker_; }
  [[nodiscard]] Returns& returns() noexcept { return returns_; }
  [[nodiscard]] const SweepPolicy& sweep_policy() noexcept { return dispatcher_.keys().policy(); }
  [[nodiscard]] std::uint64_t disconnects() const noexcept { return disconnects_.value(); }
  void add_counters(std::map<std::string, std::uint64_t>& counters);

 private:
  void enter_keys(Identity identity, const Filter& filter);
  template <class Add>
  void add_in_steps(std::size_t count, std::size_t per_step, Add&& add);

  const journal::KeyDictionary& dictionary_;
  const journal::SharedMark& tail_;
  Returns returns_;
  Waker waker_;
  Dispatcher dispatcher_;
  Baton baton_;
  Counter disconnects_;
  Counter disconnect_ns_;
};

}  // namespace fanwire::fanout
