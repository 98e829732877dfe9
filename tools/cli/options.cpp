#include "options.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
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

// CLI11 has such a parser, but it takes no fractions, or else rounds to six digits.
std::uint64_t parse_size(std::string_view text) {
  double bytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), bytes);
  const std::string lower = absl::AsciiStrToLower(std::string(end, text.end()));
  absl::string_view unit = absl::StripAsciiWhitespace(lower);
  if (const auto power = std::string_view("kmgt").find(unit.empty() ? ' ' : unit.front());
      power != std::string_view::npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(power + 1));
    unit = absl::StripPrefix(unit.substr(1), "i");
  }
  if (error != std::errc{} || !(unit.empty() || unit == "b") || !(bytes >= 0 && bytes < 0x1p63)) {
    throw UsageError(fmt::format("{} is not a size, such as 4096, 64M or 64MiB", quote(text)));
  }
  return static_cast<std::uint64_t>(std::ceil(bytes));
}

std::size_t parse_segment_size(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes < segment_bytes_min || bytes > segment_bytes_max) {
    throw UsageError(fmt::format("a segment takes {} MiB to {} MiB, not {}",
                                 segment_bytes_min >> 20, segment_bytes_max >> 20, quote(text)));
  }
  return bytes;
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

void refuse_file_as_stream(const std::string& stream, const std::filesystem::path& dir,
                           std::span<const std::filesystem::path> inputs) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  const auto is_it = [&](const fs::path& input) {
    return fs::equivalent(input, stream, unreadable);
  };
  if (fs::path(stream).has_extension() && fs::is_regular_file(stream, unreadable) &&
      !fs::exists(dir / stream, unreadable) && std::ranges::none_of(inputs, is_it)) {
    throw UsageError(fmt::format(
        "{} is a file, but stands where a new stream's name belongs; import takes the stream "
        "first, and serve takes each file after --feed or --config",
        quote(stream)));
  }
}

Option& Options::add(std::string_view usage, std::function<void(std::string_view)> take,
                     std::string_view help) {
  Option& option = all_.emplace_back();
  const std::size_t space = usage.find(' ');
  option.name = usage.substr(0, space);
  if (space != std::string_view::npos) option.value_name = usage.substr(space + 1);
  option.help = help;
  option.scope = scope_;
  option.take = std::move(take);
  return option;
}

Option& Options::flag(std::string_view name, bool& target, std::string_view help) {
  const auto take = [&target](std::string_view text) {
    if (text != "true" && text != "false") refuse_choice(text, "true|false");
    target = text == "true";
  };
  return add(name, take, help);
}

}  // namespace fanwire::cli
