#pragma once

#include <array>

#include "fanwire/types.hpp"

namespace fanwire::cli {

/// Writes times as RFC 3339, in UTC with nine decimals. It consults the calendar only when the
/// second changes.
class TimeText {
 public:
  static constexpr std::size_t size = sizeof("2019-01-30T14:30:00.000000000Z") - 1;

  /// Valid until the next call.
  [[nodiscard]] std::string_view operator()(TimeNs time) noexcept {
    if (time != time_) move_to(time);
    return {text_.data(), size};
  }

 private:
  void move_to(TimeNs time) noexcept;

  TimeNs time_ = 0;
  std::int64_t second_ = 0;
  std::array<char, size + 1> text_{"1970-01-01T00:00:00.000000000Z"};
};

}  // namespace fanwire::cli
