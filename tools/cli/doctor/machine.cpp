#include "doctor/machine.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <mntent.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "base/topology.hpp"
#include "escape.hpp"
#include "fanwire/types.hpp"

namespace fanwire::cli::doctor {
namespace {

namespace fs = std::filesystem;
using base::Bitmap;
using base::make_bitmap;

Cpus members(hwloc_const_bitmap_t bitmap) {
  Cpus cpus;
  for (int cpu = hwloc_bitmap_first(bitmap); cpu >= 0; cpu = hwloc_bitmap_next(bitmap, cpu)) {
    cpus.insert(static_cast<unsigned>(cpu));
  }
  return cpus;
}

/// Those of them that are online.
Cpus read_cpus(hwloc_topology_t topology, const std::string& text,
               int (*scan)(hwloc_bitmap_t, const char*)) {
  const Bitmap bitmap = make_bitmap();
  if (text.empty() || scan(bitmap.get(), text.c_str()) != 0) return {};
  hwloc_bitmap_and(bitmap.get(), bitmap.get(), hwloc_topology_get_topology_cpuset(topology));
  return members(bitmap.get());
}

}  // namespace

std::string list_text(const Cpus& cpus) {
  const Bitmap bitmap = make_bitmap();
  for (const unsigned cpu : cpus) hwloc_bitmap_set(bitmap.get(), cpu);
  char* text = nullptr;
  if (hwloc_bitmap_list_asprintf(&text, bitmap.get()) < 0) throw std::bad_alloc();
  return std::unique_ptr<char, decltype(&std::free)>(text, &std::free).get();
}

Machine::Machine(fs::path root) : root_(std::move(root)) {
  if (!has("/sys/devices/system/cpu")) {
    throw Error(fmt::format("{} has no sys/devices/system/cpu", quote(root_.string())));
  }
  if (!is_this_host()) setenv("HWLOC_FSROOT", root_.c_str(), 1);
  setenv("HWLOC_PLUGINS_PATH", "", 1);  // They look for devices, by loading drivers.
  topology_ = base::load_topology(base::Extras::disallowed_cpus);
}

bool Machine::has(const fs::path& path) const {
  std::error_code unreadable;
  return fs::exists(under_root(path), unreadable);
}

std::string Machine::text(const fs::path& path) const {
  std::ostringstream content;
  content << std::ifstream(under_root(path)).rdbuf();
  return std::string(absl::StripAsciiWhitespace(content.str()));
}

std::optional<std::uint64_t> Machine::number(const fs::path& path) const {
  std::uint64_t value = 0;
  return absl::SimpleAtoi(text(path), &value) ? std::optional(value) : std::nullopt;
}

Cpus Machine::cpu_list(const fs::path& path) const {
  return read_cpus(topology_.get(), text(path), &hwloc_bitmap_list_sscanf);
}

Cpus Machine::cpu_mask(const fs::path& path) const {
  return read_cpus(topology_.get(), text(path), &hwloc_bitmap_sscanf);
}

std::string Machine::link_name(const fs::path& path) const {
  std::error_code no_link;
  return fs::read_symlink(under_root(path), no_link).filename();
}

std::vector<std::string> Machine::words_after(const fs::path& path, std::string_view key) const {
  std::ifstream file(under_root(path));
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    line.erase(0, key.size());
    return absl::StrSplit(line, absl::ByAnyChar(" \t:"), absl::SkipEmpty());
  }
  return {};
}

Cpus Machine::cpus() const { return members(hwloc_topology_get_topology_cpuset(topology_.get())); }

Cpus Machine::whole_cores(const Cpus& cpus) const {
  Cpus threads = cpus;
  for (const unsigned cpu : cpus) {
    hwloc_obj_t thread = hwloc_get_pu_obj_by_os_index(topology_.get(), cpu);
    const hwloc_obj* core = hwloc_get_ancestor_obj_by_type(topology_.get(), HWLOC_OBJ_CORE, thread);
    if (core != nullptr) threads.merge(members(core->cpuset));
  }
  return threads;
}

std::size_t Machine::node_count() const {
  return members(hwloc_topology_get_topology_nodeset(topology_.get())).size();
}

unsigned Machine::node_of(unsigned cpu) const {
  const hwloc_obj* thread = hwloc_get_pu_obj_by_os_index(topology_.get(), cpu);
  return static_cast<unsigned>(std::max(0, hwloc_bitmap_first(thread->nodeset)));
}

Cpus Machine::cpus_of_node(unsigned node) const {
  const hwloc_obj* found = hwloc_get_numanode_obj_by_os_index(topology_.get(), node);
  return found != nullptr ? members(found->cpuset) : Cpus{};
}

std::optional<std::uint64_t> Machine::distance(unsigned from, unsigned to) const {
  hwloc_topology* const topology = topology_.get();
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  if (hwloc_distances_get_by_name(topology, "NUMALatency", &count, &matrix, 0) != 0 || count == 0) {
    return std::nullopt;
  }
  hwloc_uint64_t there = 0;
  hwloc_uint64_t back = 0;
  const int failed = hwloc_distances_obj_pair_values(
      matrix, hwloc_get_numanode_obj_by_os_index(topology, from),
      hwloc_get_numanode_obj_by_os_index(topology, to), &there, &back);
  hwloc_distances_release(topology, matrix);
  return failed == 0 ? std::optional(there) : std::nullopt;
}

std::optional<Limit> Machine::limit(std::string_view name) const {
  const std::vector<std::string> words = words_after("/proc/self/limits", name);
  if (words.size() < 2) return std::nullopt;
  const auto read = [](const std::string& word) {
    std::uint64_t value = 0;
    return absl::SimpleAtoi(word, &value) ? value : ~std::uint64_t{0};
  };
  return Limit{read(words[0]), read(words[1])};
}

std::optional<Mount> Machine::mount_of(const fs::path& path) const {
  const auto close = [](FILE* file) { endmntent(file); };
  const std::unique_ptr<FILE, decltype(close)> table(
      setmntent(under_root("/proc/self/mounts").c_str(), "re"));
  std::optional<Mount> found;
  mntent entry{};
  std::array<char, 16384> strings{};
  while (table && getmntent_r(table.get(), &entry, strings.data(), strings.size()) != nullptr) {
    const fs::path point = entry.mnt_dir;
    // The deepest wins, and of those at one point, the last.
    if (std::ranges::mismatch(point, path).in1 == point.end() &&
        (!found || point.native().size() >= found->point.size())) {
      found = {entry.mnt_dir, entry.mnt_type, absl::StrSplit(entry.mnt_opts, ',')};
    }
  }
  return found;
}

}  // namespace fanwire::cli::doctor
