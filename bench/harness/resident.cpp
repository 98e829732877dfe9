#include "harness/resident.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "harness/posix.hpp"

namespace fanwire::bench {
namespace {

/// A segment, or the draft that becomes one.
bool is_journal(std::string_view mapping) {
  const std::string_view file = mapping.substr(mapping.rfind('/') + 1);
  return file.starts_with("segment.new") || file.find(".segment") != std::string_view::npos;
}

/// `mapping` is a line of /proc/self/maps. One that has just gone counts as nothing.
std::uint64_t allocated_bytes(const std::string& mapping) {
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  std::size_t dash = 0;
  const std::uintptr_t begin = std::stoul(mapping, &dash, 16);
  const std::size_t size = std::stoul(mapping.substr(dash + 1), nullptr, 16) - begin;
  std::vector<unsigned char> pages(size / page_bytes);
  if (mincore(reinterpret_cast<void*>(begin), size, pages.data()) != 0) {
    if (errno == ENOMEM) return 0;
    throw_errno("measure shared memory");
  }
  const auto allocated = std::ranges::count_if(pages, [](unsigned char page) { return page & 1; });
  return static_cast<std::uint64_t>(allocated) * page_bytes;
}

/// The same for two mappings of the same pages, as a gateway and its engine have of each ring.
std::string stretch_of(const std::string& mapping) {
  std::istringstream fields(mapping);
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  char dash = 0;
  std::string permissions;
  std::string offset_and_file;
  std::getline(fields >> std::hex >> begin >> dash >> end >> permissions, offset_and_file, '/');
  offset_and_file.erase(offset_and_file.find_last_not_of(' ') + 1);
  return std::to_string(end - begin) + offset_and_file;
}

}  // namespace

std::uint64_t resident_bytes() {
  constexpr std::string_view resident_field = "Rss:";
  std::ifstream smaps("/proc/self/smaps");
  if (!smaps) throw_errno("read /proc/self/smaps");
  std::map<std::uintptr_t, std::uint64_t> bytes_at;
  std::string mapping;
  std::set<std::string> shared;
  for (std::string line; std::getline(smaps, line);) {
    // Fields start with a capital, and a mapping's first line with its address.
    if (std::isupper(line[0]) == 0) mapping = line;
    if (!line.starts_with(resident_field) || is_journal(mapping)) continue;
    const bool is_shared = mapping.find("/memfd:") != std::string::npos;
    if (is_shared && !shared.insert(stretch_of(mapping)).second) continue;
    // The kernel lists a mapping again if it grows between two reads, as a busy heap does.
    const std::uintptr_t begin = std::stoul(mapping, nullptr, 16);
    bytes_at.erase(bytes_at.lower_bound(begin), bytes_at.end());
    bytes_at[begin] = is_shared ? allocated_bytes(mapping)
                                : std::stoul(line.substr(resident_field.size())) * 1024;
  }
  std::uint64_t total = 0;
  for (const auto& [begin, bytes] : bytes_at) total += bytes;
  return total;
}

// Relaxed: one thread writes the peak, and it orders nothing.
ResidentPeak::ResidentPeak()
    : sampler_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          peak_.store(bytes(), std::memory_order_relaxed);
          std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
      }) {}

std::uint64_t ResidentPeak::bytes() const {
  return std::max(peak_.load(std::memory_order_relaxed), resident_bytes());
}

}  // namespace fanwire::bench
