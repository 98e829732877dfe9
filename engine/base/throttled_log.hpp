#pragma once

#include <chrono>

#include "fanwire/types.hpp"

namespace fanwire::base {

/// Passes on a burst of lines, and then one a second, so that a bad line cannot flood the log.
class ThrottledLog {
 public:
  static constexpr std::int64_t burst_lines = 100;

  explicit ThrottledLog(const Log& log) : log_(log) {}
  /// Calls `make_line()` only if the line is to be written.
  template <class MakeLine>
  void write(const MakeLine& make_line) {
    if (admit()) log_(make_line());
  }
  /// Says how many lines were held back, if any were.
  void flush();

 private:
  bool admit();

  const Log& log_;
  std::chrono::steady_clock::time_point paid_until_;
  std::uint64_t held_back_ = 0;
};

}  // namespace fanwire::base
