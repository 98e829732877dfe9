// Threads that leave signals to the program's own.
#pragma once

#include <csignal>
#include <functional>
#include <thread>

namespace fanwire::base {

/// Threads started meanwhile inherit the mask, so there is no moment at which one takes a signal.
class BlockedSignals {
 public:
  BlockedSignals() noexcept;
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

/// The thread takes no signals. Throws Error if a limit is reached.
[[nodiscard]] std::thread start_thread(const char* name, std::function<void()> body);
/// The same, for one that its owner's end stops and joins.
[[nodiscard]] std::jthread start_stoppable(const char* name,
                                           std::function<void(const std::stop_token&)> body);

}  // namespace fanwire::base
