// Turns a NIC's receive timestamps into UTC. It reads no clock of its own.
#pragma once

#include <optional>

#include "port/station.hpp"

namespace fanwire::port {

/// A NIC's clock that can be read may tick at any rate, and is followed by its readings. One that
/// cannot is taken to count nanoseconds, and is placed by the frames that were polled soonest.
class NicClock {
 public:
  /// The three clocks at one moment.
  struct Reading {
    std::uint64_t ticks = 0;
    Instant steady = {};
    TimeNs utc = 0;
  };

  /// `readable` promises calls of `on_reading`, some milliseconds apart at least.
  explicit NicClock(bool readable) noexcept : readable_(readable) {}

  void on_reading(const Reading& reading) noexcept;
  /// Never later than `now`, the time of polling, which is also the answer until more is known.
  [[nodiscard]] TimeNs to_utc(std::uint64_t ticks, TimeNs now) noexcept;

 private:
  [[nodiscard]] TimeNs estimate(std::uint64_t ticks, TimeNs now) noexcept;

  bool readable_;
  std::optional<Reading> anchor_;
  double ns_per_tick_ = 0;
};

}  // namespace fanwire::port
