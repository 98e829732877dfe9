// Numbers and times as text, for output that has millions a second. Each writer returns the end of
// its text, and may scribble on up to `digits_slack` bytes beyond that.
#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "feed/calendar.hpp"

namespace fanwire::feed {

inline constexpr std::size_t digits_slack = 8;

[[gnu::always_inline]] inline char* write_text(char* out, std::string_view text) noexcept {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

/// The digits of a number below 10^8, one in each byte, with the first in the lowest. Every lane is
/// divided at once, so unlike std::to_chars it has no branch to mispredict.
[[nodiscard, gnu::always_inline]] inline std::uint64_t eight_digits(std::uint64_t value) noexcept {
  const std::uint64_t fours = value / 10'000 | value % 10'000 << 32;
  const std::uint64_t hundreds = fours * 10'486 >> 20 & 0x7F'0000'007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = twos * 103 >> 10 & 0x000F'000F'000F'000F;
  return tens | (twos - 10 * tens) << 8;
}

/// The last `count` of those digits, 1 to 8.
[[gnu::always_inline]] inline char* write_digits(char* out, std::uint64_t digits,
                                                 unsigned count) noexcept {
  const std::uint64_t text = (digits | 0x3030'3030'3030'3030) >> (64 - 8 * count);
  std::memcpy(out, &text, sizeof text);
  return out + count;
}

/// With leading zeros. `value` must fit in `width` digits, 1 to 8.
[[gnu::always_inline]] inline char* write_padded(char* out, std::uint64_t value,
                                                 unsigned width) noexcept {
  return write_digits(out, eight_digits(value), width);
}

inline char* write_decimal(char* out, std::uint64_t value) noexcept {
  constexpr std::uint64_t group = 100'000'000;
  const auto write_first = [&](std::uint64_t first) {
    const std::uint64_t digits = eight_digits(first);
    const auto zeros = static_cast<unsigned>(std::countr_zero(digits | 1ULL << 56)) / 8;
    return write_digits(out, digits, 8 - zeros);
  };
  if (value < group) return write_first(value);
  const std::uint64_t upper = value / group;
  out = upper < group ? write_first(upper)
                      : write_padded(write_first(upper / group), upper % group, 8);
  return write_padded(out, value % group, 8);
}

/// HH:MM:SS, with more digits if there are more hours.
inline char* write_time_of_day(char* out, std::uint64_t seconds) noexcept {
  constexpr std::uint64_t colons = 0x0000'0A00'000A'0000;  // Each in the place of a zero.
  const std::uint64_t hours = seconds / 3600;
  if (hours >= 100) [[unlikely]] {
    out = write_decimal(out, hours / 100);
  }
  const std::uint64_t spaced = hours % 100 * 1'000'000 + seconds / 60 % 60 * 1000 + seconds % 60;
  return write_digits(out, eight_digits(spaced) | colons, 8);
}

/// A point and nine decimals.
inline char* write_fraction(char* out, std::uint64_t nanoseconds) noexcept {
  *out++ = '.';
  *out++ = static_cast<char>('0' + nanoseconds / 100'000'000);
  return write_padded(out, nanoseconds % 100'000'000, 8);
}

inline constexpr std::size_t time_bytes = sizeof("2019-01-30T14:30:00.000000000Z") - 1;

/// RFC 3339 in UTC, with nine decimals. It writes `time_bytes`, and nothing beyond them.
inline char* write_time(char* out, TimeNs time) noexcept {
  const bool borrows = time % day_ns < 0;
  const auto of_day = static_cast<std::uint64_t>(time % day_ns + (borrows ? day_ns : 0));
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(time / day_ns - (borrows ? 1 : 0))));
  const std::uint64_t digits = eight_digits(static_cast<unsigned>(int{date.year()}) * 10'000 +
                                            unsigned{date.month()} * 100 + unsigned{date.day()});
  out = write_text(write_digits(out, digits << 32, 4), "-");
  out = write_text(write_digits(out, digits << 16, 2), "-");
  out = write_text(write_digits(out, digits, 2), "T");
  out = write_time_of_day(out, of_day / second_ns);
  return write_text(write_fraction(out, of_day % second_ns), "Z");
}

}  // namespace fanwire::feed
