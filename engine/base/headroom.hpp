// The share of the process's limits that clients and new keys may not take, so that the journal can
// always move to a new segment.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/mapping.hpp"

namespace fanwire::base {

/// The first number in a file of /proc.
[[nodiscard]] inline std::optional<std::size_t> read_figure(const char* path) noexcept {
  std::array<char, 32> text{};
  std::size_t figure = 0;
  const Fd file(open(path, O_RDONLY | O_CLOEXEC));
  if (!file || read(file.get(), text.data(), text.size()) <= 0) return std::nullopt;
  std::from_chars(text.begin(), text.end(), figure);
  return figure;
}

[[nodiscard]] constexpr std::size_t headroom_of(std::size_t limit, std::size_t most) noexcept {
  return std::min(limit / 4, most);
}

/// A connection that only asks, as `stat` does, may use half of the headroom.
enum class Stay : std::uint8_t { brief, lasting };

/// Throws Error if a new descriptor is within the headroom. The kernel gives the lowest number that
/// is free, so nothing needs counting.
inline void check_descriptor_headroom(const Fd& newest, Stay stay) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::size_t kept = headroom_of(limit.rlim_cur, 512) / (stay == Stay::brief ? 2 : 1);
  if (static_cast<std::size_t>(newest.get()) + kept < limit.rlim_cur) return;
  fail("the engine has reached its descriptor limit of {}; raise it with ulimit -n",
       limit.rlim_cur);
}

[[nodiscard]] inline rlim_t address_limit() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

[[nodiscard]] inline bool has_address_headroom(std::size_t wanted = 0) noexcept {
  const rlim_t limit = address_limit();
  if (limit == RLIM_INFINITY) return true;
  const std::size_t used = read_figure("/proc/self/statm").value_or(0) * page_bytes;
  return used + wanted + headroom_of(limit, std::size_t{512} << 20) < limit;
}

inline void check_address_headroom(std::size_t wanted = 0) {
  if (!has_address_headroom(wanted)) {
    fail("the engine has reached its limit of address space; raise it with ulimit -v");
  }
}

/// Throws Error if another mapping would be within the headroom.
inline void check_mapping_headroom() {
  check_address_headroom();
  // Far below the default, so that few ever read the limit.
  constexpr std::size_t surely_allowed = 4096;
  const std::size_t count = Mapping::count();
  const auto limit =
      count < surely_allowed ? std::nullopt : read_figure("/proc/sys/vm/max_map_count");
  if (limit && count + headroom_of(*limit, 4096) >= *limit) {
    fail("the engine has reached its mapping limit of {}; raise vm.max_map_count", *limit);
  }
}

}  // namespace fanwire::base
