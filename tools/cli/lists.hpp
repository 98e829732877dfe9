#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "options.hpp"

namespace fanwire::cli {

/// An option that takes several items, between commas or by being repeated.
template <class Take>
void add_items(Options& options, std::string_view usage, Take take_item, std::string_view help) {
  const auto take = [take_item](std::string_view text) {
    for (const auto item : absl::StrSplit(std::string(text), ',')) {
      take_item(std::string(absl::StripAsciiWhitespace(item)));
    }
  };
  options.add(usage, take, help).repeatable();
}

template <class Item, class Parse>
void add_list(Options& options, std::string_view usage, std::vector<Item>& target, Parse parse,
              std::string_view help) {
  const auto take = [&target, parse](const std::string& item) {
    target.push_back(static_cast<Item>(parse(item)));
  };
  add_items(options, usage, take, help);
}

/// An option that takes CPUs as Linux lists them, such as 4-5,20, and keeps its order.
inline void add_cpu_list(Options& options, std::string_view usage, std::vector<unsigned>& cpus,
                         std::string_view help) {
  const auto take = [&cpus](const std::string& item) {
    constexpr std::uint64_t cpu_max = 8191;
    const std::size_t dash = item.find('-', 1);
    const std::uint64_t first = parse_count(item.substr(0, dash), cpu_max);
    const std::uint64_t last =
        dash == std::string::npos ? first : parse_count(item.substr(dash + 1), cpu_max);
    if (last < first) throw UsageError(item + " runs backwards");
    for (std::uint64_t cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<unsigned>(cpu));
  };
  add_items(options, usage, take, help);
}

}  // namespace fanwire::cli
