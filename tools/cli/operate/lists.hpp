#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "options.hpp"

namespace fanwire::cli {

/// An option that takes several values, between commas or by being repeated.
template <class Item, class Parse>
void add_list(Options& options, std::string_view usage, std::vector<Item>& target, Parse parse,
              std::string_view help) {
  const auto take = [&target, parse](std::string_view text) {
    for (const auto item : absl::StrSplit(std::string(text), ',')) {
      target.push_back(static_cast<Item>(parse(std::string(absl::StripAsciiWhitespace(item)))));
    }
  };
  options.add(usage, take, help).repeatable();
}

[[nodiscard]] inline std::uint64_t parse_cpu(std::string_view text) {
  constexpr std::uint64_t cpu_max = 8191;
  return parse_count(text, cpu_max);
}

}  // namespace fanwire::cli
