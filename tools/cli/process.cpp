#include "process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/error.hpp"

namespace fanwire::cli {
namespace {

using Clock = std::chrono::steady_clock;

// All sequentially consistent: a handler counts itself in and then loads the callback, while its
// owner withdraws the callback and then loads the count.
std::atomic<Clock::time_point> first_signal_time{};
std::atomic<const std::function<void()>*> stop_callback{nullptr};
std::atomic<int> handlers_running{0};
int stop_descriptor = -1;

void on_stop_signal(int number) {
  const int saved_errno = errno;
  const Clock::time_point now = Clock::now();
  Clock::time_point first{};
  // timeout(1) signals a process and then its group, which is not the user insisting.
  if (!first_signal_time.compare_exchange_strong(first, now) &&
      now - first >= std::chrono::seconds(1)) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
  eventfd_write(stop_descriptor, 1);
  ++handlers_running;
  if (const auto* stop = stop_callback.load()) (*stop)();
  --handlers_running;
  errno = saved_errno;
}

/// Otherwise a journal could be opened as descriptor 1 or 2, and be written over. The stand-ins are
/// opened the wrong way round, so that using one is still an error.
void occupy_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) {
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

}  // namespace

void prepare_process() {
  occupy_standard_descriptors();

  // Each subscriber costs an engine descriptors. If this fails, the refusal names the limit.
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }

  stop_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (stop_descriptor < 0) base::fail_errno("cannot open an eventfd");
  struct sigaction action {};
  action.sa_handler = on_stop_signal;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

bool stop_requested() noexcept { return first_signal_time.load() != Clock::time_point{}; }

bool wait_for(int descriptor, short events) {
  std::array<pollfd, 2> watched{{{descriptor, events, 0}, {stop_descriptor, POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) < 0) {
    if (errno != EINTR) base::fail_errno("cannot wait for a descriptor");
  }
  return watched[1].revents == 0;
}

OnStopSignal::OnStopSignal(std::function<void()> stop)
    : stop_(std::move(stop)), outer_(stop_callback.exchange(&stop_)) {
  if (stop_requested()) stop_();
}

OnStopSignal::~OnStopSignal() {
  stop_callback = outer_;
  while (handlers_running != 0) std::this_thread::yield();
}

}  // namespace fanwire::cli
