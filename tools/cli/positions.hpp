// What users write after --from, --until and --tz.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <variant>

#include "feed/feed_number.hpp"

namespace fanwire::cli {

/// A span before the wall clock.
struct Age {
  absl::Duration span;
};

/// What a clock shows, which needs a day and a zone to be an instant.
struct ClockTime {
  std::string text;
  std::optional<absl::CivilDay> day = {};
  std::optional<absl::Duration> time_of_day = {};  ///< Empty for a bare date.
  std::optional<absl::TimeZone> offset = {};
};

/// One end of a range. All but a Position need the stream, or the clock, to be resolved.
using Bound = std::variant<Position, Age, ClockTime, feed::FeedNumber>;

// These throw UsageError or Error.
[[nodiscard]] Bound parse_from(std::string_view text);
[[nodiscard]] Bound parse_until(std::string_view text);
/// An IANA name, an offset such as -05:00, or `local`.
[[nodiscard]] absl::TimeZone parse_zone(std::string_view text);

/// Throws UsageError for a time that the zone's clocks skip or show twice.
[[nodiscard]] absl::Time instant_of(const ClockTime& time, absl::CivilDay day, absl::TimeZone zone);

}  // namespace fanwire::cli
