#include "base/placement.hpp"

#include <hwloc.h>
#include <pthread.h>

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

void keep_off(const hwloc_obj& cpu) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> others(hwloc_bitmap_alloc(),
                                                                             hwloc_bitmap_free);
  hwloc_get_cpubind(topology(), others.get(), HWLOC_CPUBIND_THREAD);
  if (hwloc_bitmap_isequal(others.get(), cpu.cpuset) != 0) {  // Started by the pinned thread.
    hwloc_bitmap_copy(others.get(), hwloc_topology_get_allowed_cpuset(topology()));
  }
  hwloc_bitmap_andnot(others.get(), others.get(), cpu.cpuset);
  if (hwloc_bitmap_iszero(others.get()) == 0) {
    hwloc_set_cpubind(topology(), others.get(), HWLOC_CPUBIND_THREAD);
  }
}

}  // namespace

void pin_thread(unsigned cpu) {
  const hwloc_obj& target = find_cpu(cpu);
  if (hwloc_set_cpubind(topology(), target.cpuset, HWLOC_CPUBIND_THREAD) != 0) {
    base::fail_errno("cannot pin a thread to CPU {}", cpu);
  }
  prefer_memory_near(target);
}

namespace base {

Placement::Placement(std::optional<unsigned> sequencer_cpu) : sequencer_cpu_(sequencer_cpu) {
  if (sequencer_cpu) find_cpu(*sequencer_cpu);
}

std::thread Placement::start(const char* name, std::function<void()> body) const {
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
  return std::thread([name, cpu = sequencer_cpu_, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    if (cpu) {
      keep_off(find_cpu(*cpu));
      prefer_memory_near(find_cpu(*cpu));
    }
    body();
  });
}

}  // namespace base
}  // namespace fanwire
