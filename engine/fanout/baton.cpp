#include "fanout/baton.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include <thread>

#include "base/error.hpp"

namespace fanwire::fanout {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

}  // namespace

void Baton::prepare_process() {
  if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0) {
    base::fail_errno("the engine needs the membarrier system call");
  }
}

Baton::Baton(std::function<void()> catch_up, std::function<bool()> behind)
    : catch_up_(std::move(catch_up)), behind_(std::move(behind)) {
  prepare_process();
}

void Baton::run_claimed() noexcept {
  (*command_)();
  state_ = State::free;
  poster_park_.fence_and_wake();
}

void Baton::run(const std::function<void()>& command) {
  const std::scoped_lock lock(mutex_);
  std::exception_ptr error;
  const auto contained = [&] {
    try {
      command();
    } catch (...) {
      error = std::current_exception();
    }
  };
  // A burst that came while the baton was taken may be the last for a long time.
  for (bool taken = post(contained); taken && behind_();) taken = post([] {});
  if (error) std::rethrow_exception(error);
}

bool Baton::post(const std::function<void()>& command) {
  constexpr std::chrono::microseconds pick_up_time{50};

  const auto done = [&] { return state_ == State::free; };
  command_ = &command;
  state_ = State::posted;
  if (summon_) {
    summon_();
    if (!base::spin_until(done, base::spin_before_sleep)) poster_park_.await(done);
    return false;
  }
  if (sequencer_ != Sequencer::absent && base::spin_until(done, pick_up_time)) return false;

  // From here on the sequencer sees the command, and touches the tables only if it claims that.
  membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  // It may have begun a burst before. It leaves in microseconds unless it is preempted.
  const auto settled = [&] { return sequencer_ != Sequencer::inside || state_ != State::posted; };
  while (!base::spin_until(settled, base::spin_before_sleep)) std::this_thread::yield();
  if (!claim(State::taken)) {
    poster_park_.await(done);
    return false;
  }

  auto outside = Sequencer::outside;
  sequencer_.compare_exchange_strong(outside, Sequencer::absent);
  catch_up_();
  command();
  state_ = State::free;
  membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  return true;
}

}  // namespace fanwire::fanout
