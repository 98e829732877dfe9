// Trading days and their times.
#pragma once

#include <optional>

#include "fanwire/types.hpp"

namespace fanwire::feed {

inline constexpr TimeNs second_ns = 1'000'000'000;
inline constexpr TimeNs hour_ns = 3600 * second_ns;
inline constexpr TimeNs day_ns = 24 * hour_ns;

/// Where both Nasdaq and IEX are.
inline constexpr std::string_view exchange_time_zone = "America/New_York";

/// A date at the exchange.
class TradingDay {
 public:
  /// Throws Error unless `date` is YYYY-MM-DD, from 1970 to 2199.
  explicit TradingDay(std::string_view date);

  /// YYYY-MM-DD.
  [[nodiscard]] const std::string& date() const noexcept { return date_; }

  /// The instant at which the exchange's clocks show this time of day.
  [[nodiscard]] TimeNs at(TimeNs time_of_day) const noexcept {
    // Daylight saving starts and ends at 02:00.
    return time_of_day + (time_of_day < 2 * hour_ns ? night_base_ : day_base_);
  }

 private:
  std::string date_;
  TimeNs night_base_ = 0;
  TimeNs day_base_ = 0;
};

/// The date in a file's name, as YYYY-MM-DD. Empty if there is none, or several that differ.
/// It knows 2019-12-30 (also with `_` or `.`), 20191230, and Nasdaq's 12302019 and S123019.
[[nodiscard]] std::optional<std::string> date_in_name(const std::string& name);

/// RFC 3339 in UTC, with nine decimals.
[[nodiscard]] std::string format_time(TimeNs time);

}  // namespace fanwire::feed
