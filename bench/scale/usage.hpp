// What a process holds of the machine, and what a folder does.
#pragma once

#include <sys/types.h>

#include <filesystem>

namespace fanwire::bench {

/// Its private and shared memory, and its page tables. Files' pages, which the kernel can take
/// back, are left out. 0 once it has ended.
[[nodiscard]] double held_bytes(pid_t process);

// These are of this process.

[[nodiscard]] double thread_count();
[[nodiscard]] double descriptor_count();
/// The processor time of every thread but the caller.
[[nodiscard]] double others_cpu_ns();
void raise_descriptor_limit();

[[nodiscard]] double disk_bytes(const std::filesystem::path& dir);
/// Takes the folder's files out of the page cache. They must be flushed, and mapped by nobody.
void evict(const std::filesystem::path& dir);

}  // namespace fanwire::bench
