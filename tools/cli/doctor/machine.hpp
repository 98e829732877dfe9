// What `doctor` can see of a host. It only reads.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

struct hwloc_topology;

namespace fanwire::cli::doctor {

using Cpus = std::set<unsigned>;

inline constexpr std::string_view clock_folder = "/sys/devices/system/clocksource/clocksource0";

/// As the kernel writes them: "4-5,20".
[[nodiscard]] std::string list_text(const Cpus& cpus);

struct Mount {
  std::string point;
  std::string type;
  std::vector<std::string> options;
};

struct Limit {
  std::uint64_t soft;  ///< "Unlimited" is the greatest number.
  std::uint64_t hard;
};

/// Paths are given as the host has them. What is missing or unreadable comes back empty.
class Machine {
 public:
  /// `root` holds the host's /sys and /proc, or a copy. Throws Error.
  explicit Machine(std::filesystem::path root);

  [[nodiscard]] bool is_this_host() const { return root_ == "/"; }
  [[nodiscard]] bool has(const std::filesystem::path& path) const;
  /// Without blanks around it.
  [[nodiscard]] std::string text(const std::filesystem::path& path) const;
  [[nodiscard]] std::optional<std::uint64_t> number(const std::filesystem::path& path) const;
  [[nodiscard]] Cpus cpu_list(const std::filesystem::path& path) const;
  /// Of a file that holds "ff,0000000f".
  [[nodiscard]] Cpus cpu_mask(const std::filesystem::path& path) const;
  /// The last part of a symbolic link's target.
  [[nodiscard]] std::string link_name(const std::filesystem::path& path) const;
  /// What follows `key` on its line, in a file such as /proc/cpuinfo.
  [[nodiscard]] std::vector<std::string> words_after(const std::filesystem::path& path,
                                                     std::string_view key) const;

  [[nodiscard]] Cpus cpus() const;
  /// All the hardware threads of these CPUs' cores.
  [[nodiscard]] Cpus whole_cores(const Cpus& cpus) const;
  [[nodiscard]] std::size_t node_count() const;
  [[nodiscard]] unsigned node_of(unsigned cpu) const;
  [[nodiscard]] Cpus cpus_of_node(unsigned node) const;
  /// On ACPI's scale, where a node is 10 from itself.
  [[nodiscard]] std::optional<std::uint64_t> distance(unsigned from, unsigned to) const;

  /// Of this process, by its name in /proc/self/limits.
  [[nodiscard]] std::optional<Limit> limit(std::string_view name) const;
  /// `path` is absolute, and need not exist yet.
  [[nodiscard]] std::optional<Mount> mount_of(const std::filesystem::path& path) const;

 private:
  [[nodiscard]] std::filesystem::path under_root(const std::filesystem::path& path) const {
    return root_ / path.relative_path();
  }

  std::filesystem::path root_;
  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace fanwire::cli::doctor
