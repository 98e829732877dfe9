// Reads the values of options: counts, sizes, rates, spans and names.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fanwire::cli {

/// The command was asked for wrongly.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[nodiscard]] bool is_digits(std::string_view text);
/// A time span, as in 500ms, 90s, 1.5h, 1h30m or 2d, if `text` is one. It saturates at 292 years.
[[nodiscard]] std::optional<std::chrono::nanoseconds> read_span(std::string_view text);

/// A number with its multiplier, if it has one, as in 1.5, 64Mi or "10 G".
struct Scaled {
  double value = 0;
  std::string_view unit;  ///< What follows.
};
/// k, M, G and T, in either case, are powers of `step`; with an i after them, of 1024.
[[nodiscard]] std::optional<Scaled> read_scaled(std::string_view text, double step);

// Each of these throws a UsageError that names the text and what was expected.

/// Decimal digits, at most `max`.
[[nodiscard]] std::uint64_t parse_count(
    std::string_view text, std::uint64_t max = std::numeric_limits<std::uint64_t>::max());
/// Bytes, as in 4096, 64M, 64MB, "64 MiB" or 1.5G. Every unit is a power of 1024.
[[nodiscard]] std::uint64_t parse_size(std::string_view text);
/// A size within the journal's limits for a segment.
[[nodiscard]] std::size_t parse_segment_size(std::string_view text);
/// Bytes a second, from bits (10Gbit, 500Mbps) or bytes (100MB/s). As networks count, M is 1000000.
[[nodiscard]] std::uint64_t parse_bandwidth(std::string_view text);
/// A time span of at most 100 years.
[[nodiscard]] std::chrono::nanoseconds parse_span(std::string_view text);
/// A multiple of the recorded pace, as in 2 or 0.5x. `max` is infinity.
[[nodiscard]] double parse_speed(std::string_view text);
[[nodiscard]] std::string parse_stream_name(std::string_view text);
[[nodiscard]] std::string parse_cursor_name(std::string_view text);
[[noreturn]] void refuse_choice(std::string_view text, std::string_view choices);

}  // namespace fanwire::cli
