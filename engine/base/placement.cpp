#include "base/placement.hpp"

#include <hwloc.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <memory>

#include "base/error.hpp"
#include "fanwire/engine.hpp"

namespace fanwire {
namespace {

hwloc_topology_t topology() {
  static hwloc_topology* const loaded = [] {
    hwloc_topology_t fresh = nullptr;
    // Discovery by `cpuid` would hop across every CPU, isolated ones included.
    if (hwloc_topology_init(&fresh) != 0 ||
        hwloc_topology_set_flags(fresh, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
        hwloc_topology_load(fresh) != 0) {
      base::fail_errno("cannot read the machine's topology");
    }
    return fresh;
  }();
  return loaded;
}

const hwloc_obj& find_cpu(unsigned cpu) {
  const hwloc_obj* found = hwloc_get_pu_obj_by_os_index(topology(), cpu);
  if (found == nullptr) {
    std::array<char, 256> allowed{};
    hwloc_bitmap_list_snprintf(allowed.data(), allowed.size(),
                               hwloc_topology_get_allowed_cpuset(topology()));
    base::fail("there is no CPU {}: this process may use {}", cpu, allowed.data());
  }
  return *found;
}

// A preference, so a kernel without NUMA, or a container that forbids the call, is no fault.
void prefer_memory_near(const hwloc_obj& cpu) {
  hwloc_set_membind(topology(), cpu.nodeset, HWLOC_MEMBIND_BIND,
                    HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
}

bool try_to_pin(const hwloc_obj& cpu) {
  if (hwloc_set_cpubind(topology(), cpu.cpuset, HWLOC_CPUBIND_THREAD) != 0) return false;
  prefer_memory_near(cpu);
  return true;
}

// Of as many of them as leaves the thread somewhere to run, in their order.
void keep_off(std::span<const unsigned> cpus) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> others(hwloc_bitmap_alloc(),
                                                                             hwloc_bitmap_free);
  const auto is_only = [&](unsigned cpu) {
    return hwloc_bitmap_isequal(others.get(), find_cpu(cpu).cpuset) != 0;
  };
  hwloc_get_cpubind(topology(), others.get(), HWLOC_CPUBIND_THREAD);
  if (is_only(cpus.front())) {  // Started by the pinned thread.
    hwloc_bitmap_copy(others.get(), hwloc_topology_get_allowed_cpuset(topology()));
  }
  for (const unsigned cpu : cpus) {
    if (!is_only(cpu)) hwloc_bitmap_clr(others.get(), cpu);
  }
  hwloc_set_cpubind(topology(), others.get(), HWLOC_CPUBIND_THREAD);
}

}  // namespace

void pin_thread(unsigned cpu) {
  if (!try_to_pin(find_cpu(cpu))) base::fail_errno("cannot pin a thread to CPU {}", cpu);
}

namespace base {

Placement::Placement(std::optional<unsigned> sequencer_cpu, std::vector<unsigned> worker_cpus)
    : sequencer_cpu_(sequencer_cpu),
      worker_cpus_(std::move(worker_cpus)),
      workers_on_(worker_cpus_.size()) {
  if (sequencer_cpu) find_cpu(*sequencer_cpu);
  for (const unsigned cpu : worker_cpus_) {
    find_cpu(cpu);
    if (cpu == sequencer_cpu) fail("CPU {} is the sequencer's, so no worker can have it", cpu);
  }
}

std::thread Placement::start(const char* name, std::function<void()> body) const try {
  // The mask is inherited, so there is no moment at which the new thread could take a signal.
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  std::vector<unsigned> taken = worker_cpus_;
  if (sequencer_cpu_) taken.insert(taken.begin(), *sequencer_cpu_);
  return std::thread([name, cpu = sequencer_cpu_, taken, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    if (!taken.empty()) keep_off(taken);
    if (cpu) prefer_memory_near(find_cpu(*cpu));
    body();
  });
} catch (const std::system_error&) {
  fail(
      "cannot start the thread {}: the limit of threads (ulimit -u, or the cgroup's pids.max) or "
      "of address space (ulimit -v) is reached",
      name);
}

std::thread Placement::start_worker(const char* name, std::function<void()> body) const {
  const auto seat = std::min_element(workers_on_.begin(), workers_on_.end());
  const bool pinned = seat != workers_on_.end();
  ++worker_count_;
  if (pinned) ++*seat;
  const std::shared_ptr<void> seated(nullptr, [=, this](void* /*nothing*/) {
    --worker_count_;
    if (pinned) --*seat;
  });
  return start(name, [this, seat, pinned, seated, body = std::move(body)] {
    // It serves from anywhere, should the CPU have been taken from the process since it was named.
    if (pinned)
      try_to_pin(find_cpu(worker_cpus_[static_cast<std::size_t>(seat - workers_on_.begin())]));
    body();
  });
}

}  // namespace base
}  // namespace fanwire
