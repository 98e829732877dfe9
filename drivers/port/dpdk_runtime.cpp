#include "port/dpdk_runtime.hpp"

#include <fmt/core.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_timer.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::port::dpdk {
namespace {

/// Keeps DPDK's errors, since its return codes seldom name the cause.
class ErrorLog {
 public:
  static ErrorLog& instance() {
    static auto* const log = new ErrorLog;  // DPDK's own thread may log while the process exits.
    return *log;
  }

  [[nodiscard]] std::FILE* stream() const { return stream_; }

  [[nodiscard]] std::string take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(text_, {});
  }

 private:
  static constexpr std::size_t bytes_max = 400;

  static ssize_t write(void* cookie, const char* text, std::size_t size) {
    ErrorLog& log = *static_cast<ErrorLog*>(cookie);
    std::string line(text, size);
    std::ranges::replace(line, '\n', ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    const std::scoped_lock lock(log.mutex_);
    const bool expected = line.find("runtime dir") != std::string::npos ||
                          line.find("/dev/null/dpdk") != std::string::npos;
    if (!expected && log.text_.size() < bytes_max) {
      log.text_.append(log.text_.empty() ? "" : "; ").append(line);
    }
    return static_cast<ssize_t>(size);
  }

  std::mutex mutex_;
  std::string text_;
  std::FILE* stream_ = fopencookie(this, "w", {nullptr, &write, nullptr, nullptr});
};

/// Undoes the pinning of its caller by rte_eal_init, which later threads would inherit.
class KeepAffinity {
 public:
  KeepAffinity() { sched_getaffinity(0, sizeof cpus_, &cpus_); }
  KeepAffinity(const KeepAffinity&) = delete;
  KeepAffinity& operator=(const KeepAffinity&) = delete;
  ~KeepAffinity() { sched_setaffinity(0, sizeof cpus_, &cpus_); }

  /// `wanted` if the caller may use it, since DPDK is fatally strict; otherwise any that it may.
  [[nodiscard]] unsigned allowed_cpu(std::optional<unsigned> wanted) const {
    return wanted && CPU_ISSET(*wanted, &cpus_) ? *wanted : static_cast<unsigned>(sched_getcpu());
  }

 private:
  cpu_set_t cpus_{};
};

/// DPDK makes a folder that it never uses or removes when it shares nothing. It carries on if it
/// cannot, so while this lives, it is told of a place where none can be made.
class NoRuntimeDirectory {
 public:
  NoRuntimeDirectory() {
    if (const char* const value = std::getenv(variable)) before_ = value;
    setenv(variable, "/dev/null", 1);
  }
  NoRuntimeDirectory(const NoRuntimeDirectory&) = delete;
  NoRuntimeDirectory& operator=(const NoRuntimeDirectory&) = delete;
  ~NoRuntimeDirectory() { before_ ? setenv(variable, before_->c_str(), 1) : unsetenv(variable); }

 private:
  static constexpr const char* variable = "RUNTIME_DIRECTORY";
  std::optional<std::string> before_;
};

std::vector<std::string> eal_arguments(const std::optional<std::string>& pci_device, unsigned cpu) {
  // With one lcore, DPDK starts no workers, and keeps its interrupt thread off that CPU.
  std::vector<std::string> arguments{"fanwire", "--no-telemetry", "--log-level=*:error",
                                     fmt::format("--lcores=0@{}", cpu)};
  if (pci_device) {
    arguments.insert(arguments.end(), {"--in-memory", "-a", *pci_device});
  } else {
    // Only the pages that pools use become resident.
    arguments.insert(arguments.end(), {"--no-pci", "--no-huge", "-m", "512", "--no-shconf"});
  }
  return arguments;
}

class Registration {
 public:
  // If every lcore is taken, the thread works without caches.
  Registration() noexcept
      : registered_(rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0) {}
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() {
    if (registered_) rte_thread_unregister();
  }

 private:
  bool registered_;
};

}  // namespace

void start(const std::optional<std::string>& pci_device, std::optional<unsigned> polling_cpu) {
  static std::once_flag started;
  std::call_once(started, [&] {
    const KeepAffinity affinity;
    std::vector<std::string> arguments =
        eal_arguments(pci_device, affinity.allowed_cpu(polling_cpu));
    std::vector<char*> pointers(arguments.size() + 1);
    std::ranges::transform(arguments, pointers.begin(),
                           [](std::string& argument) { return argument.data(); });
    const NoRuntimeDirectory directory;
    rte_openlog_stream(ErrorLog::instance().stream());
    if (rte_eal_init(static_cast<int>(arguments.size()), pointers.data()) < 0) {
      fail(pci_device ? fmt::format("cannot start DPDK for {}, which needs free huge pages and "
                                    "the right to use them",
                                    *pci_device)
                      : "cannot start DPDK",
           rte_errno);
    }
  });
  if (pci_device && rte_eal_has_hugepages() == 0) {
    throw Error(fmt::format("cannot open {} after a virtual DPDK device: open PCI devices first",
                            *pci_device));
  }
}

void fail(const std::string& action, int error) {
  const std::string logged = ErrorLog::instance().take();
  throw Error(fmt::format("{}: {}", action, logged.empty() ? rte_strerror(error) : logged));
}

void check(int result, const std::string& action) {
  if (result < 0) fail(action, -result);
}

void clear_log() { static_cast<void>(ErrorLog::instance().take()); }

void register_thread() noexcept { thread_local const Registration registration; }

void run_timers(unsigned other) noexcept {
  constexpr std::uint32_t default_timers = 0;
  register_thread();
  std::array lcores{rte_lcore_id(), other};
  if (lcores[0] == LCORE_ID_ANY) return;
  // It refuses, harmlessly, unless some driver has set the timers up.
  rte_timer_alt_manage(default_timers, lcores.data(),
                       other == lcores[0] || other == LCORE_ID_ANY ? 1 : 2,
                       [](rte_timer* timer) { timer->f(timer, timer->arg); });
}

std::string unique_name() {
  static std::atomic<unsigned> count{0};
  return fmt::format("fanwire{}", count.fetch_add(1, std::memory_order_relaxed));  // Only unique.
}

}  // namespace fanwire::port::dpdk
