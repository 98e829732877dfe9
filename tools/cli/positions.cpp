#include "positions.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "escape.hpp"
#include "values.hpp"

namespace fanwire::cli {
namespace {

/// How long after 1970 began in UTC `text` is, if all of it has that format.
std::optional<absl::Duration> read_as(const char* format, std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(format, {text.data(), text.size()}, &time, nullptr)) return std::nullopt;
  // Abseil takes words for these, whatever the format.
  if (time == absl::InfiniteFuture() || time == absl::InfinitePast()) return std::nullopt;
  return time - absl::UnixEpoch();
}

std::optional<absl::TimeZone> read_offset(std::string_view text) {
  const std::optional<absl::Duration> lead = read_as("%Ez", text);
  if (!lead) return std::nullopt;
  return absl::FixedTimeZone(static_cast<int>(-absl::ToInt64Seconds(*lead)));
}

std::optional<ClockTime> read_clock_time(std::string_view text) {
  ClockTime time{std::string(text)};
  // Only a year of four digits comes first, so 19-01-30 and 30-01-2019 are never guessed at.
  if (text.find('-') == 4 && is_digits(text.substr(0, 4))) {
    const std::size_t end = text.find_first_of("Tt ");
    const std::optional<absl::Duration> date = read_as("%Y-%m-%d", text.substr(0, end));
    if (!date) return std::nullopt;
    time.day = absl::ToCivilDay(absl::UnixEpoch() + *date, absl::UTCTimeZone());
    if (end == std::string_view::npos) return time;
    text.remove_prefix(end + 1);
  }
  if (const std::size_t start = text.find_first_of("Zz+-"); start != std::string_view::npos) {
    time.offset = read_offset(text.substr(start));
    if (!time.offset) return std::nullopt;
    text = text.substr(0, start);
  }
  time.time_of_day = read_as(std::ranges::count(text, ':') == 1 ? "%H:%M" : "%H:%M:%E*S", text);
  if (!time.time_of_day) return std::nullopt;
  return time;
}

/// What both ends take. `words` are the other things that this end does.
Bound parse_sequence_or_time(std::string_view text, std::string_view words) {
  if (is_digits(text)) return Position::sequence(parse_count(text));
  if (const auto span = read_span(text)) return Age{absl::FromChrono(*span)};
  if (std::optional<ClockTime> time = read_clock_time(text)) return std::move(*time);
  throw UsageError(
      fmt::format("{} is not a sequence (1000), a time (2019-01-30T14:30:00Z, 2019-01-30, 09:30), "
                  "an age (5m, 1h30m), {}",
                  quote(text), words));
}

absl::TimeZone local_zone() {
  const absl::TimeZone zone = absl::LocalTimeZone();
  // Abseil silently takes UTC for a $TZ that names no zone, such as the rule JST-9.
  const char* const variable = std::getenv("TZ");
  const std::string_view setting = variable != nullptr ? variable : "";
  if (zone == absl::UTCTimeZone() && !setting.empty() && !setting.ends_with("UTC") &&
      !setting.ends_with("UTC0")) {
    throw UsageError(fmt::format("TZ={} names no known time zone; give --tz", quote(setting)));
  }
  return zone;
}

std::string_view without_blanks(std::string_view text) {
  const absl::string_view inner = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {inner.data(), inner.size()};
}

}  // namespace

Bound parse_from(std::string_view text) {
  text = without_blanks(text);
  if (text == "now") return Position::now();
  if (text == "earliest") return Position::earliest();
  if (text == "snapshot") return Position::snapshot();
  if (auto place = feed::read_feed_number(text)) return std::move(*place);
  // `range` gives 0 as an empty stream's first sequence.
  if (is_digits(text) && parse_count(text) == 0) return Position::sequence(1);
  return parse_sequence_or_time(text, "now, earliest, snapshot or feed:SESSION:N");
}

Bound parse_until(std::string_view text) {
  text = without_blanks(text);
  if (text == "end" || text == "now") return Position::now();
  return parse_sequence_or_time(text, "or end");
}

absl::TimeZone parse_zone(std::string_view text) {
  if (const std::optional<absl::TimeZone> offset = read_offset(text)) return *offset;
  if (text == "local") return local_zone();
  const std::string name(text == "utc" ? "UTC" : text);
  absl::TimeZone zone;
  if (name.empty() || !absl::LoadTimeZone(name, &zone)) {
    throw UsageError(
        fmt::format("{} is not a known time zone, such as America/New_York, UTC, -05:00 or local",
                    quote(text)));
  }
  return zone;
}

absl::Time instant_of(const ClockTime& time, absl::CivilDay day, absl::TimeZone zone) {
  absl::Duration fraction;
  const std::int64_t seconds = absl::IDivDuration(time.time_of_day.value_or(absl::ZeroDuration()),
                                                  absl::Seconds(1), &fraction);
  const absl::TimeZone::TimeInfo found = zone.At(absl::CivilSecond(day) + seconds);
  // A day begins once, even where the clocks change at midnight.
  if (!time.time_of_day) return found.kind == found.SKIPPED ? found.trans : found.pre;
  if (found.kind == found.UNIQUE) return found.pre + absl::Ceil(fraction, absl::Nanoseconds(1));
  const auto offset_at = [&](absl::Time at) { return absl::FormatTime("%Ez", at, zone); };
  throw UsageError(fmt::format(
      "{} {} on {}, when the clocks go from {} to {}; add one of those offsets", quote(time.text),
      found.kind == found.SKIPPED ? "does not exist" : "comes twice", absl::FormatCivilTime(day),
      offset_at(found.trans - absl::Seconds(1)), offset_at(found.trans)));
}

}  // namespace fanwire::cli
