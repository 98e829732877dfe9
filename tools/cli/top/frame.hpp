// What `top` shows, as lines of text.
#pragma once

#include <chrono>
#include <limits>
#include <optional>

#include "metrics/watcher.hpp"

namespace fanwire::cli::top {

using Reading = metrics::Watcher::Reading;

struct StreamView {
  std::optional<Reading> now;
  std::optional<Reading> before;
  std::string trouble;  ///< Why there is no reading.
};

using Streams = std::map<std::string, StreamView>;

enum class Style : std::uint8_t { plain, heading, alarm };

struct Line {
  std::string text;  ///< Without control characters.
  Style style = Style::plain;
};

/// The tables, cut to `height` lines in all. Each says how many rows it leaves out.
[[nodiscard]] std::vector<Line> compose(
    const Streams& streams, std::size_t height = std::numeric_limits<std::size_t>::max());

}  // namespace fanwire::cli::top
