// What the environment decides about a run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fanwire::bench {

/// The first two CPUs that the process may use; `taskset` chooses them.
struct Cpus {
  unsigned publisher;
  unsigned subscriber;
};
[[nodiscard]] Cpus cpus();

/// Lets the calling thread use every CPU that the process was allowed, but for `except`.
void unpin_thread(std::optional<unsigned> except = {});

/// $FANWIRE_BENCH_DIR, or else /var/tmp. Throws Error if it is in memory.
[[nodiscard]] std::filesystem::path journal_parent();

/// Throws Error unless the disk of `journal_parent` has this much free.
void require_room(std::uint64_t bytes);

/// `count` times $FANWIRE_BENCH_SCALE, which shortens rounds to see that they work. At least 1.
[[nodiscard]] std::uint32_t scaled(std::uint64_t count);

/// Throws Error if the variable is set to anything but a positive number.
[[nodiscard]] std::optional<double> number_from_environment(const char* name);

}  // namespace fanwire::bench
