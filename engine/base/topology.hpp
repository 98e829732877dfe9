// The machine's layout, as hwloc sees it.
#pragma once

#include <hwloc.h>

#include <cstdint>
#include <memory>

namespace fanwire::base {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

/// What a topology has besides the CPUs and memory that the process's cgroup allows.
enum class Extras : std::uint8_t { none, devices, disallowed_cpus };

/// Throws Error.
[[nodiscard]] Topology load_topology(Extras extras);
[[nodiscard]] Bitmap make_bitmap();

}  // namespace fanwire::base
