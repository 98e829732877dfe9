#include "values.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "escape.hpp"
#include "fanwire/cursors.hpp"

namespace fanwire::cli {

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<std::chrono::nanoseconds> read_span(std::string_view text) {
  // Abseil also takes signs, "inf" and a bare 0, and has no days.
  const auto read = [](const std::string& part, absl::Duration& span) {
    return part.find_first_of("+-i") == std::string::npos && !is_digits(part) &&
           absl::ParseDuration(part, &span);
  };
  absl::Duration days_as_hours;
  if (const std::size_t end = text.find('d'); end != std::string_view::npos) {
    const std::string days(text.substr(0, end));
    if (days.find_first_not_of("0123456789.") != std::string::npos) return std::nullopt;
    if (!read(days + 'h', days_as_hours)) return std::nullopt;
    text.remove_prefix(end + 1);
    if (text.empty()) text = "0s";
  }
  absl::Duration rest;
  if (!read(std::string(text), rest)) return std::nullopt;
  return absl::ToChronoNanoseconds(days_as_hours * 24 + rest);
}

// CLI11 has such a parser, but it takes no fractions, or else rounds to six digits.
std::optional<Scaled> read_scaled(std::string_view text, double step) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{}) return std::nullopt;
  absl::string_view unit =
      absl::StripAsciiWhitespace({end, static_cast<std::size_t>(text.end() - end)});
  const auto takes = [&unit](absl::string_view letter) {
    if (!absl::StartsWithIgnoreCase(unit, letter)) return false;
    unit.remove_prefix(1);
    return true;
  };
  for (int power = 1; const char* letter : {"k", "m", "g", "t"}) {
    if (takes(letter)) {
      value *= std::pow(takes("i") ? 1024 : step, power);
      break;
    }
    ++power;
  }
  return Scaled{value, {unit.data(), unit.size()}};
}

std::uint64_t parse_count(std::string_view text, std::uint64_t max) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc::invalid_argument || end != text.end()) {
    throw UsageError(fmt::format("{} is not a whole number", quote(text)));
  }
  if (error != std::errc{} || value > max) {
    throw UsageError(fmt::format("{} is more than the limit of {}", quote(text), max));
  }
  return value;
}

std::uint64_t parse_size(std::string_view text) {
  const std::optional<Scaled> size = read_scaled(text, 1024);
  if (!size || !(size->unit.empty() || size->unit == "b" || size->unit == "B") ||
      !(size->value >= 0 && size->value < 0x1p63)) {
    throw UsageError(fmt::format("{} is not a size, such as 4096, 64M or 64MiB", quote(text)));
  }
  return static_cast<std::uint64_t>(std::ceil(size->value));
}

std::size_t parse_segment_size(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes < segment_bytes_min || bytes > segment_bytes_max) {
    throw UsageError(fmt::format("a segment takes {} MiB to {} MiB, not {}",
                                 segment_bytes_min >> 20, segment_bytes_max >> 20, quote(text)));
  }
  return bytes;
}

std::uint64_t parse_bandwidth(std::string_view text) {
  const Scaled rate = read_scaled(text, 1000).value_or(Scaled());
  absl::string_view unit(rate.unit.data(), rate.unit.size());
  // Bits and bytes differ eightfold, so a bare "10G" is not guessed at.
  const bool per_second = absl::ConsumeSuffix(&unit, "/s") || absl::ConsumeSuffix(&unit, "ps");
  const bool bits = absl::EqualsIgnoreCase(unit, "bit") || absl::EqualsIgnoreCase(unit, "bits") ||
                    (unit == "b" && per_second);
  const double bytes = bits ? rate.value / 8 : rate.value;
  if (!(bits || unit == "B") || !(bytes >= 1 && bytes < 0x1p60)) {
    throw UsageError(
        fmt::format("{} is not a rate, such as 10Gbit, 500Mbps or 100MB/s", quote(text)));
  }
  return static_cast<std::uint64_t>(std::round(bytes));
}

std::chrono::nanoseconds parse_span(std::string_view text) {
  const std::optional<std::chrono::nanoseconds> span = read_span(text);
  if (!span) {
    throw UsageError(
        fmt::format("{} is not a time span, such as 90s, 5m, 1h30m or 2d", quote(text)));
  }
  if (*span > std::chrono::years(100)) {
    throw UsageError(fmt::format("{} is more than the limit of 100 years", quote(text)));
  }
  return *span;
}

double parse_speed(std::string_view text) {
  if (text == "max") return std::numeric_limits<double>::infinity();
  const std::size_t digits = text.size() - (text.ends_with('x') ? 1 : 0);
  double speed = 0;
  if (!absl::SimpleAtod({text.data(), digits}, &speed) || !std::isfinite(speed) || speed <= 0) {
    throw UsageError(fmt::format("{} is neither max nor a number above 0", quote(text)));
  }
  return speed;
}

std::string parse_cursor_name(std::string_view text) {
  check_cursor_name(text);
  return std::string(text);
}

std::string parse_stream_name(std::string_view text) {
  check_stream_name(text);
  return std::string(text);
}

void refuse_choice(std::string_view text, std::string_view choices) {
  throw UsageError(fmt::format("{} is not one of {}", quote(text), choices));
}

}  // namespace fanwire::cli
