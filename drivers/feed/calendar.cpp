#include "feed/calendar.hpp"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <array>
#include <regex>
#include <set>

#include "feed/digits.hpp"

namespace fanwire::feed {
namespace {

std::optional<absl::CivilDay> parse_date(const std::string& text) {
  absl::CivilDay day;
  // Formatting it again refuses what the parser forgives, such as a missing zero.
  if (!absl::ParseCivilTime(text, &day) || absl::FormatCivilTime(day) != text) return std::nullopt;
  if (day.year() < 1970 || day.year() > 2199) return std::nullopt;
  return day;
}

}  // namespace

TradingDay::TradingDay(std::string_view date) : date_(date) {
  const std::optional<absl::CivilDay> day = parse_date(date_);
  if (!day) throw Error("a date must be YYYY-MM-DD, from 1970 to 2199");
  absl::TimeZone zone;
  if (!absl::LoadTimeZone(std::string(exchange_time_zone), &zone)) {
    throw Error(fmt::format("cannot load the time zone {}: install tzdata", exchange_time_zone));
  }
  night_base_ = absl::ToUnixNanos(absl::FromCivil(*day, zone));
  day_base_ = absl::ToUnixNanos(absl::FromCivil(absl::CivilHour(*day) + 12, zone)) - 12 * hour_ns;
}

std::optional<std::string> date_in_name(const std::string& name) {
  struct Spelling {
    const char* pattern;
    const char* as_date;
  };
  // No eight digits are a date both ways: a month is never 19, 20 or 21.
  constexpr std::array<Spelling, 3> spellings = {{
      {R"((?:^|\D)(\d{4})([-_.]?)(\d\d)\2(\d\d)(?!\d))", "$1-$3-$4"},
      {R"((?:^|\D)(\d\d)(\d\d)(\d{4})(?!\d))", "$3-$1-$2"},
      {R"((?:^|[^A-Za-z0-9])S(\d\d)(\d\d)(\d\d)(?!\d))", "20$03-$1-$2"},
  }};
  std::set<std::string> dates;
  for (const Spelling& spelling : spellings) {
    const std::regex pattern(spelling.pattern);
    for (std::sregex_iterator at(name.begin(), name.end(), pattern), end; at != end; ++at) {
      const std::string date = at->format(spelling.as_date);
      if (parse_date(date)) dates.insert(date);
    }
  }
  if (dates.size() != 1) return std::nullopt;
  return *dates.begin();
}

std::string format_time(TimeNs time) {
  std::string text(time_bytes, '\0');
  write_time(text.data(), time);
  return text;
}

}  // namespace fanwire::feed
