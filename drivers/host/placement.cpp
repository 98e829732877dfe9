#include "host/placement.hpp"

#include <hwloc.h>
#include <sched.h>

#include <memory>
#include <string>

#include "fanwire/types.hpp"

namespace fanwire::host {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Topology load_topology() {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) throw std::bad_alloc();
  Topology topology(raw, &hwloc_topology_destroy);
  // Discovery would otherwise visit every CPU, isolated ones included.
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // These plug-ins look for GPUs, by loading drivers and calling on displays.
  for (const char* plug_in : {"gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, plug_in);
  }
  if (hwloc_topology_load(raw) != 0) throw Error("cannot read the machine's layout; give --cpu");
  return topology;
}

std::string_view first_argument(std::string_view arguments) {
  return arguments.substr(0, arguments.find(','));
}

hwloc_obj_t find_device(hwloc_topology_t topology, std::string_view nic) {
  constexpr std::string_view key = "iface=";
  const std::size_t at = nic.find(key);
  if (at == std::string_view::npos) {
    return hwloc_get_pcidev_by_busidstring(topology, std::string(first_argument(nic)).c_str());
  }
  const std::string_view name = first_argument(nic.substr(at + key.size()));
  hwloc_obj_t device = hwloc_get_next_osdev(topology, nullptr);
  while (device != nullptr && (device->name == nullptr || device->name != name)) {
    device = hwloc_get_next_osdev(topology, device);
  }
  return device;
}

void narrow_if_any_left(const CpuSet& cpus, const hwloc_obj* to) {
  if (to != nullptr && hwloc_bitmap_intersects(cpus.get(), to->cpuset) != 0) {
    hwloc_bitmap_and(cpus.get(), cpus.get(), to->cpuset);
  }
}

}  // namespace

unsigned cpu_near(std::string_view nic) {
  const Topology topology = load_topology();
  const CpuSet cpus(hwloc_bitmap_alloc(), &hwloc_bitmap_free);
  if (!cpus || hwloc_get_cpubind(topology.get(), cpus.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw Error("cannot tell which CPUs this process may use; give --cpu");
  }
  narrow_if_any_left(cpus, hwloc_get_root_obj(topology.get()));
  if (hwloc_obj_t device = find_device(topology.get(), nic)) {
    narrow_if_any_left(cpus, hwloc_get_non_io_ancestor_obj(topology.get(), device));
  }
  hwloc_obj_t last = hwloc_get_pu_obj_by_os_index(
      topology.get(), static_cast<unsigned>(hwloc_bitmap_last(cpus.get())));
  if (last != nullptr) {
    narrow_if_any_left(cpus, hwloc_get_ancestor_obj_by_type(topology.get(), HWLOC_OBJ_CORE, last));
  }
  return static_cast<unsigned>(hwloc_bitmap_first(cpus.get()));
}

void keep_thread_off(unsigned cpu) noexcept {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return;
  CPU_CLR(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);  // It refuses an empty set.
}

}  // namespace fanwire::host
