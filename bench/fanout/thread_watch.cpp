#include "fanout/thread_watch.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <bit>
#include <charconv>
#include <csignal>
#include <fstream>
#include <thread>

#include "harness/settings.hpp"
#include "harness/workload.hpp"

namespace fanwire::bench {
namespace {

bool verbose() { return number_from_environment("FANWIRE_BENCH_VERBOSE").has_value(); }

/// An event of the calling thread, which counts once it is enabled.
class PerfEvent {
 public:
  explicit PerfEvent(perf_event_attr event) : file_(open(event)) {}

  void enable(bool on) const noexcept {
    ioctl(descriptor(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
  [[nodiscard]] double count() const {
    std::uint64_t count = 0;
    checked(read(descriptor(), &count, sizeof(count)), "read a perf event");
    return static_cast<double>(count);
  }
  [[nodiscard]] int descriptor() const noexcept { return file_.descriptor(); }

 private:
  static int open(perf_event_attr& event) {
    event.size = sizeof(event);
    event.disabled = event.exclude_kernel = event.exclude_hv = 1;
    return static_cast<int>(
        checked(syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC),
                "open a perf event, which needs kernel.perf_event_paranoid at 2 or less"));
  }

  File file_;
};

PerfEvent calls_of(const char* function) {
  perf_event_attr event{};
  event.type = PERF_TYPE_BREAKPOINT;
  event.bp_type = HW_BREAKPOINT_X;
  event.bp_addr = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, function));
  event.bp_len = sizeof(long);
  return PerfEvent(event);
}

/// The line of /proc/self/maps that holds an address.
std::string mapping_at(std::uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::size_t dash = 0;
    if (std::stoull(line, &dash, 16) <= address &&
        address < std::stoull(line.substr(dash + 1), nullptr, 16)) {
      return line;
    }
  }
  return "nothing";
}

/// Sorts each fault on a thread of its own, while its address is still mapped.
class Faults {
 public:
  Faults()
      : event(sampled()),
        page_(static_cast<perf_event_mmap_page*>(mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE,
                                                      MAP_SHARED, event.descriptor(), 0))) {
    if (page_ == MAP_FAILED) throw_errno("map perf's samples");
    reader_ = std::jthread([this](const std::stop_token& stop) {
      unpin_thread(cpus().publisher);
      for (pollfd wanted{event.descriptor(), POLLIN, 0}; !stop.stop_requested(); sort_samples()) {
        poll(&wanted, 1, 50);
      }
    });
  }
  ~Faults() {
    reader_ = {};
    munmap(page_, mapped_bytes);
  }

  /// One whose sample was lost is not among them.
  [[nodiscard]] double finish_counting_writebacks() {
    reader_ = {};
    sort_samples();
    return writebacks_;
  }

  PerfEvent event;

 private:
  static constexpr std::size_t mapped_bytes = std::size_t{1 + 64} * 4096;

  static perf_event_attr sampled() {
    perf_event_attr event{};
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_PAGE_FAULTS;
    event.sample_period = event.wakeup_events = 1;
    event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE;
    return event;
  }

  [[nodiscard]] std::uint64_t word_at(std::uint64_t position) const noexcept {
    return load_word(reinterpret_cast<const std::byte*>(page_) + page_->data_offset +
                     position % page_->data_size);
  }

  void sort_samples() {
    // order(samples): the kernel's own protocol for this ring.
    const std::uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
    for (std::uint64_t at = page_->data_tail; at != head;) {
      const auto header = std::bit_cast<perf_event_header>(word_at(at));
      if (header.type == PERF_RECORD_SAMPLE)
        sort(word_at(at + 8), word_at(at + 16), word_at(at + 24) != 0);
      at += header.size;
    }
    __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
  }

  void sort(std::uint64_t code, std::uint64_t address, bool was_mapped) {
    const std::string mapping = mapping_at(address);
    if (was_mapped && mapping.find(".segment") != std::string::npos) {
      ++writebacks_;
    } else if (verbose()) {
      fmt::print(stderr, "a fault at {:x}, by {:x}, in {}\n", address, code, mapping);
    }
  }

  perf_event_mmap_page* page_;
  double writebacks_ = 0;
  std::jthread reader_;
};

/// What the signal handler shares with its thread.
struct Trap {
  std::atomic<char> selector{SYSCALL_DISPATCH_FILTER_ALLOW};
  std::uint64_t wakes = 0;
  std::array<std::uint64_t, 1024> others{};  // By number.
  std::array<std::byte, 64 << 10> stack{};
} trap;

bool is_eventfd(long descriptor) noexcept {
  std::array<char, 40> path{"/proc/self/fd/"};
  std::to_chars(path.data() + std::strlen(path.data()), &path.back(), descriptor);
  std::array<char, 32> target{};
  return readlink(path.data(), target.data(), target.size() - 1) > 0 &&
         std::string_view(target.data()) == "anon_inode:[eventfd]";
}

void on_system_call(int /*signal*/, siginfo_t* info, void* context) {
  trap.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  const int errno_before = errno;
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto number = static_cast<unsigned>(info->si_syscall);
  const bool wakes = (number == SYS_futex && (registers[REG_RSI] & FUTEX_CMD_MASK) == FUTEX_WAKE) ||
                     (number == SYS_write && is_eventfd(registers[REG_RDI]));
  ++(wakes ? trap.wakes : trap.others[number % trap.others.size()]);
  const long result = syscall(number, registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                              registers[REG_R10], registers[REG_R8], registers[REG_R9]);
  registers[REG_RAX] = result < 0 ? -errno : result;
  errno = errno_before;
  trap.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
}

/// Leaves the trap open, and its own pages touched.
void set_trap() {
  const stack_t stack{trap.stack.data(), 0, trap.stack.size()};
  struct sigaction action {};
  action.sa_sigaction = on_system_call;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  checked(sigaltstack(&stack, nullptr), "give signals a stack");
  checked(sigaction(SIGSYS, &action, nullptr), "handle SIGSYS");
  // The C library's code that returns from a handler must be let through.
  constexpr unsigned long restorer_bytes = 16;
  checked(sigaction(SIGSYS, nullptr, &action), "handle SIGSYS");
  checked(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, action.sa_restorer,
                restorer_bytes, &trap.selector),
          "trap system calls");
  trap.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  syscall(SYS_write, -1, nullptr, 0);
  trap.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  trap.wakes = 0;
  trap.others = {};
}

}  // namespace

class ThreadWatch::Impl {
 public:
  void enable(bool on) noexcept {
    trap.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    for (const PerfEvent& event : allocations) event.enable(on);
    faults.event.enable(on);
    if (on) trap.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  }

  Faults faults;
  // The CPU has four breakpoints. Operator new calls the first or the last.
  std::array<PerfEvent, 4> allocations{calls_of("malloc"), calls_of("free"), calls_of("calloc"),
                                       calls_of("aligned_alloc")};
};

ThreadWatch::ThreadWatch() : impl_(std::make_unique<Impl>()) {
  set_trap();
  impl_->enable(true);
}

ThreadWatch::~ThreadWatch() {
  impl_->enable(false);
  prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
}

Figures ThreadWatch::finish() {
  impl_->enable(false);
  const double writebacks = impl_->faults.finish_counting_writebacks();
  Figures figures{{"page_faults", impl_->faults.event.count() - writebacks},
                  {"writeback_faults", writebacks},
                  {"wakes", static_cast<double>(trap.wakes)}};
  for (const PerfEvent& event : impl_->allocations) figures["allocations"] += event.count();
  for (std::size_t number = 0; number < trap.others.size(); ++number) {
    const std::uint64_t count = trap.others[number];
    figures["system_calls"] += static_cast<double>(count);
    if (count != 0 && verbose()) fmt::print(stderr, "system call {}, {} times\n", number, count);
  }
  return figures;
}

}  // namespace fanwire::bench
