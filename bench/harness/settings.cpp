#include "harness/settings.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "harness/posix.hpp"

namespace fanwire::bench {
namespace {

/// Read once, as pinning narrows the set.
const cpu_set_t& allowed_cpus() {
  static const cpu_set_t allowed = [] {
    cpu_set_t set;
    checked(sched_getaffinity(0, sizeof set, &set), "read the allowed CPUs");
    return set;
  }();
  return allowed;
}

}  // namespace

Cpus cpus() {
  std::vector<unsigned> allowed;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed_cpus())) allowed.push_back(cpu);
  }
  if (allowed.size() < 2) throw Error("the benchmarks need two CPUs");
  return {allowed[0], allowed[1]};
}

void unpin_thread(std::optional<unsigned> except) {
  cpu_set_t set = allowed_cpus();
  if (except) CPU_CLR(*except, &set);
  checked(sched_setaffinity(0, sizeof set, &set), "unpin a thread");
}

std::filesystem::path journal_parent() {
  const char* const chosen = std::getenv("FANWIRE_BENCH_DIR");
  std::filesystem::path dir = chosen != nullptr ? chosen : "/var/tmp";
  struct statfs volume {};
  checked(statfs(dir.c_str(), &volume), "use " + dir.string());
  if (volume.f_type == TMPFS_MAGIC || volume.f_type == RAMFS_MAGIC) {
    throw Error(dir.string() + " is in memory: set FANWIRE_BENCH_DIR to a folder on a disk");
  }
  return dir;
}

void require_room(std::uint64_t bytes) {
  const std::filesystem::path dir = journal_parent();
  const std::uint64_t available = std::filesystem::space(dir).available;
  if (available >= bytes) return;
  throw Error(
      fmt::format("this needs {} MiB in {}, which has {} MiB free: make room, or set "
                  "FANWIRE_BENCH_DIR to a folder on another disk",
                  bytes >> 20, dir.string(), available >> 20));
}

std::uint32_t scaled(std::uint64_t count) {
  const double scale = number_from_environment("FANWIRE_BENCH_SCALE").value_or(1);
  if (scale > 1) throw Error(fmt::format("FANWIRE_BENCH_SCALE is {}, and 1 is the most", scale));
  return std::max(1U, static_cast<std::uint32_t>(static_cast<double>(count) * scale));
}

std::optional<double> number_from_environment(const char* name) {
  const char* const text = std::getenv(name);
  if (text == nullptr) return {};
  char* end = nullptr;
  const double value = std::strtod(text, &end);
  if (*end == '\0' && value > 0) return value;
  throw Error(fmt::format("{} must be a positive number, not \"{}\"", name, text));
}

}  // namespace fanwire::bench
