#include "base/topology.hpp"

#include "base/error.hpp"

namespace fanwire::base {

Topology load_topology(Extras extras) {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) throw std::bad_alloc();
  Topology topology(raw, &hwloc_topology_destroy);
  // Discovery by `cpuid` would hop across every CPU, isolated ones included.
  unsigned long flags = HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
  if (extras == Extras::disallowed_cpus) flags |= HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
  if (extras == Extras::devices) {
    hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    // These plug-ins look for GPUs, by loading drivers and calling on displays.
    for (const char* plug_in : {"gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"}) {
      hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, plug_in);
    }
  }
  if (hwloc_topology_set_flags(raw, flags) != 0 || hwloc_topology_load(raw) != 0) {
    fail_errno("cannot read the machine's layout");
  }
  return topology;
}

Bitmap make_bitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), &hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  return bitmap;
}

}  // namespace fanwire::base
