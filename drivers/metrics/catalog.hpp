// What each of a stream's counters is called in Prometheus, and what it means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fanwire::metrics {

enum class Kind : std::uint8_t { counter, gauge, untyped };

struct Metric {
  std::string_view name;  ///< Without "fanwire_", or a counter's "_total".
  Kind kind;
  std::string_view help;
  double scale = 1;  ///< To Prometheus's base units.
};

struct Series {
  const Metric* metric;
  std::string_view label = {};  ///< If not empty, it tells the metric's series apart.
  std::string value = {};
};

struct LineCounter {
  char line;  ///< 'A' for the first.
  std::string_view figure;
};

/// Takes a name such as "line_a_packets" apart.
[[nodiscard]] std::optional<LineCounter> as_line_counter(std::string_view counter);

/// A counter that the catalog does not know, such as a program's own, is a series of "other".
[[nodiscard]] Series series_of(std::string_view counter);

}  // namespace fanwire::metrics
