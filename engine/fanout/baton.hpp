// Who may touch the fan-out tables. tests/model/baton.pml checks the protocol.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/park.hpp"

namespace fanwire::fanout {

/// The sequencer owns the tables and runs other threads' commands between bursts. But an embedded
/// sequencer may make no call for hours, so a thread whose command is not picked up takes the baton
/// and runs it itself. Meanwhile the sequencer never waits: it journals, and leaves the fan-out of
/// those bursts to the holder. The sequencer pays no fence for this; the other side uses
/// membarrier, and does so before it takes the baton: a thread is most often preempted in a system
/// call, and live messages would wait for it.
class Baton {
 public:
  /// Best called early: once a process has threads, the first call takes some 10 ms. Throws Error.
  static void prepare_process();

  /// `catch_up` fans out all that is journalled, and `behind` says whether there is any such thing.
  Baton(std::function<void()> catch_up, std::function<bool()> behind);
  /// For a worker, which comes whenever it is summoned, so that nobody takes the baton from it.
  explicit Baton(std::function<void()> summon) : summon_(std::move(summon)) {}

  /// For the sequencer: does `work` and any waiting command, unless the baton is taken.
  template <class Work>
  void carry(Work&& work) noexcept {
    // Relaxed: the taker's membarrier orders this store before the load below.
    sequencer_.store(Sequencer::inside, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // order(baton): sees the tables as the last holder left them.
    const State state = state_.load(std::memory_order_acquire);
    if (state == State::free || (state == State::posted && claim(State::running))) [[likely]] {
      work();
      if (state == State::posted) [[unlikely]] {
        run_claimed();
      }
    }
    // order(baton): hands the tables to a taker.
    sequencer_.store(Sequencer::outside, std::memory_order_release);
  }
  [[nodiscard]] bool command_waiting() const noexcept {
    // Relaxed: a hint, which `carry` checks.
    return state_.load(std::memory_order_relaxed) == State::posted;
  }

  /// For any other thread: returns once `command` has run with the tables to itself.
  /// What it throws is thrown here, whichever thread ran it.
  void run(const std::function<void()>& command);

 private:
  enum class State : std::uint32_t { free, posted, running, taken };
  /// `absent` is outside too: it has not come by since a command went unanswered.
  enum class Sequencer : std::uint8_t { absent, outside, inside };

  /// Decides who runs the posted command.
  [[nodiscard]] bool claim(State claimed) noexcept {
    State expected = State::posted;
    return state_.compare_exchange_strong(expected, claimed);
  }
  void run_claimed() noexcept;
  /// True if it had to take the baton.
  bool post(const std::function<void()>& command);

  std::function<void()> catch_up_;
  std::function<bool()> behind_;
  std::function<void()> summon_;
  std::mutex mutex_;
  const std::function<void()>* command_ = nullptr;
  base::ParkWord poster_park_;
  alignas(64) std::atomic<State> state_{State::free};
  alignas(64) std::atomic<Sequencer> sequencer_{Sequencer::outside};
};

}  // namespace fanwire::fanout
