#include "base/placement.hpp"

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/threads.hpp"
#include "base/topology.hpp"
#include "fanwire/engine.hpp"

namespace fanwire {
namespace {

hwloc_topology_t topology() {
  // Never destroyed, since threads may outlast `main`.
  static hwloc_topology* const loaded = base::load_topology(base::Extras::none).release();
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

base::Bitmap cpus_of_thread() {
  base::Bitmap cpus = base::make_bitmap();
  hwloc_get_cpubind(topology(), cpus.get(), HWLOC_CPUBIND_THREAD);
  return cpus;
}

// Of as many of them as leaves the thread somewhere to run, in their order.
void keep_off(std::span<const unsigned> cpus) {
  const base::Bitmap inherited = cpus_of_thread();
  if (hwloc_bitmap_isequal(inherited.get(), find_cpu(cpus.front()).cpuset) != 0) {
    // Started by the pinned thread.
    hwloc_set_cpubind(topology(), hwloc_topology_get_allowed_cpuset(topology()),
                      HWLOC_CPUBIND_THREAD);
  }
  for (const unsigned cpu : cpus) base::keep_thread_off(cpu);
}

}  // namespace

void pin_thread(unsigned cpu) {
  if (!try_to_pin(find_cpu(cpu))) base::fail_errno("cannot pin a thread to CPU {}", cpu);
}

namespace base {

void keep_thread_off(unsigned cpu) {
  const Bitmap others = cpus_of_thread();
  hwloc_bitmap_clr(others.get(), cpu);
  hwloc_set_cpubind(topology(), others.get(), HWLOC_CPUBIND_THREAD);  // It refuses an empty set.
}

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

std::thread Placement::start(const char* name, std::function<void()> body) const {
  std::vector<unsigned> taken = worker_cpus_;
  if (sequencer_cpu_) taken.insert(taken.begin(), *sequencer_cpu_);
  return start_thread(name, [cpu = sequencer_cpu_, taken, body = std::move(body)] {
    if (!taken.empty()) keep_off(taken);
    if (cpu) prefer_memory_near(find_cpu(*cpu));
    body();
  });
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
