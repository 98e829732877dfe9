// Signals and limits of the whole process.
#pragma once

#include <chrono>
#include <functional>

namespace fanwire::cli {

/// How often a command that waits looks at what nothing announces, such as a reader that has gone.
inline constexpr std::chrono::milliseconds idle_period{250};

/// Takes over SIGINT and SIGTERM, turns SIGPIPE and SIGXFSZ into errors of the call that caused
/// them, and raises the descriptor limit as far as allowed.
void prepare_process();

/// True once SIGINT or SIGTERM has come. Long loops ask; blocking calls fail with EINTR. Another
/// such signal, a second or more later, ends the process at once.
[[nodiscard]] bool stop_requested() noexcept;

/// Waits for poll(2) `events` on a descriptor. False if a stop signal comes first.
[[nodiscard]] bool wait_for(int descriptor, short events);

/// While it lives, SIGINT and SIGTERM call `stop`, which must be safe in a signal handler, as
/// Engine::stop and Poller::stop are. It is called at once if one has already come.
class OnStopSignal {
 public:
  explicit OnStopSignal(std::function<void()> stop);
  OnStopSignal(const OnStopSignal&) = delete;
  OnStopSignal& operator=(const OnStopSignal&) = delete;
  ~OnStopSignal();

 private:
  std::function<void()> stop_;
  const std::function<void()>* outer_;
};

}  // namespace fanwire::cli
