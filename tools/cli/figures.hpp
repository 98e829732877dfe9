// Figures for people to read.
#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <string>

namespace fanwire::cli {

/// Three digits, in the first of `units` that needs no more; each is `step` times the one before.
[[nodiscard]] inline std::string in_units(double value, double step,
                                          std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const int decimals = unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, *unit);
}

[[nodiscard]] inline std::string count_text(double count) {
  return in_units(count, 1000, {"", "k", "M", "G", "T"});
}

/// Shortened only where nothing is lost: 1024, 100k or 2M.
[[nodiscard]] inline std::string exact_text(std::uint64_t count) {
  if (count == 0 || count % 1000 != 0) return std::to_string(count);
  return count % 1'000'000 == 0 ? fmt::format("{}M", count / 1'000'000)
                                : fmt::format("{}k", count / 1000);
}

[[nodiscard]] inline std::string bytes_text(std::uint64_t bytes) {
  return in_units(static_cast<double>(bytes), 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

[[nodiscard]] inline std::string ns_text(std::uint64_t span_ns) {
  return in_units(static_cast<double>(span_ns), 1000, {"ns", "us", "ms", "s"});
}

}  // namespace fanwire::cli
