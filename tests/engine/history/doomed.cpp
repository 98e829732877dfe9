#include "engine/history/doomed.hpp"

#include <x86intrin.h>

#include <cstring>
#include <thread>

namespace fanwire::testing {
namespace {

constexpr std::uint64_t trap_flag = 0x100;
std::atomic<std::uint64_t> instructions_run;
std::atomic<std::uint64_t> instructions_allowed;

}  // namespace

Doomed::Doomed(const std::function<void()>& body)
    : child_([&](Child& parent) {
        parent.send(static_cast<std::uint64_t>(getpid()));
        try {
          body();
        } catch (const std::exception& error) {
          std::strncpy(complaint_->data(), error.what(), complaint_->size() - 1);
          return;
        }
        die();
      }) {
  child_.start();
  pid_ = static_cast<pid_t>(child_.receive());
}

bool Doomed::dead() const {
  siginfo_t end{};
  waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOHANG | WNOWAIT);
  if (end.si_pid == 0) return false;
  demand(complaint_->front() == '\0', complaint_->data());
  demand(end.si_code == CLD_KILLED && end.si_status == SIGKILL,
         "a child crashed, with the signal or status " + std::to_string(end.si_status));
  return true;
}

void Doomed::await_death() const {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!dead()) {
    demand(std::chrono::steady_clock::now() < deadline, "a child hangs");
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

void demand(bool claim, const std::string& otherwise) {
  if (!claim) throw std::runtime_error(otherwise);
}

void die() {
  kill(getpid(), SIGKILL);
  std::abort();
}

void die_after(std::chrono::nanoseconds delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const std::int64_t ns = delay.count() + 1;  // Zero would disarm it.
  const itimerspec when{{}, {ns / std::nano::den, ns % std::nano::den}};
  timer_t timer{};
  demand(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
             timer_settime(timer, 0, &when, nullptr) == 0,
         "cannot set a timer");
}

void die_after_instructions(std::uint64_t count) {
  instructions_run = 0;
  instructions_allowed = count;
  std::signal(SIGTRAP, [](int) {
    if (++instructions_run > instructions_allowed) die();
  });
  __writeeflags(__readeflags() | trap_flag);
}

std::uint64_t stop_counting_instructions() {
  __writeeflags(__readeflags() & ~trap_flag);
  return instructions_run;
}

}  // namespace fanwire::testing
