#include "time_text.hpp"

#include <charconv>
#include <ctime>

namespace fanwire::cli {

void TimeText::move_to(TimeNs time) noexcept {
  constexpr std::int64_t second_ns = 1'000'000'000;
  constexpr std::size_t point = sizeof("2019-01-30T14:30:00") - 1;
  const bool borrows = time % second_ns < 0;
  const std::time_t second = time / second_ns - (borrows ? 1 : 0);
  const auto fraction = static_cast<std::uint32_t>(time % second_ns + (borrows ? second_ns : 0));
  if (second != second_) {
    std::tm fields{};
    std::strftime(text_.data(), point + 1, "%FT%T", gmtime_r(&second, &fields));
    second_ = second;
  }
  // A leading 1 keeps the fraction's zeros, and the point then covers it.
  std::to_chars(&text_[point], &text_[size - 1], std::uint32_t{second_ns} + fraction);
  text_[point] = '.';
  time_ = time;
}

}  // namespace fanwire::cli
