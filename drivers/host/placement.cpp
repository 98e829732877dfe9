#include "host/placement.hpp"

#include <string>

#include "base/topology.hpp"
#include "fanwire/types.hpp"
#include "port/nic_name.hpp"

namespace fanwire::host {
namespace {

hwloc_obj_t find_device(hwloc_topology_t topology, std::string_view nic) {
  const std::string name(port::nic_name(nic));
  if (hwloc_obj_t on_pci = hwloc_get_pcidev_by_busidstring(topology, name.c_str())) return on_pci;
  hwloc_obj_t device = hwloc_get_next_osdev(topology, nullptr);
  while (device != nullptr && (device->name == nullptr || device->name != name)) {
    device = hwloc_get_next_osdev(topology, device);
  }
  return device;
}

void narrow_if_any_left(const base::Bitmap& cpus, const hwloc_obj* to) {
  if (to != nullptr && hwloc_bitmap_intersects(cpus.get(), to->cpuset) != 0) {
    hwloc_bitmap_and(cpus.get(), cpus.get(), to->cpuset);
  }
}

}  // namespace

unsigned cpu_near(std::string_view nic) {
  const base::Topology topology = base::load_topology(base::Extras::devices);
  const base::Bitmap cpus = base::make_bitmap();
  if (hwloc_get_cpubind(topology.get(), cpus.get(), HWLOC_CPUBIND_THREAD) != 0) {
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

}  // namespace fanwire::host
