// Which CPUs the threads around a port run on.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/placement.hpp"

namespace fanwire::host {

/// Of the CPUs that this process may use, one near a NIC: the first thread of the last core, since
/// the kernel's own work gathers on the first. `nic` is a PCI address, or device arguments that may
/// name a kernel interface. For a device that has no place, all CPUs are near. Throws Error.
[[nodiscard]] unsigned cpu_near(std::string_view nic);

/// What keeps the thread that calls it off the sequencer's CPU, if that has one.
[[nodiscard]] inline std::function<void()> placer(std::optional<unsigned> cpu) {
  return [cpu] {
    if (cpu) base::keep_thread_off(*cpu);
  };
}

}  // namespace fanwire::host
