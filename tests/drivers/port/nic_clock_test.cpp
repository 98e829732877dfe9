#include "port/nic_clock.hpp"

#include <gtest/gtest.h>

namespace fanwire::port {
namespace {

using namespace std::chrono_literals;

constexpr TimeNs start = 1'700'000'000'000'000'000;
constexpr TimeNs second = 1'000'000'000;

TEST(nic_clock, readings_give_its_rate_even_across_a_step_of_utc) {
  NicClock clock(true);
  clock.on_reading({1'000, 5s, start - 3600 * second});
  EXPECT_EQ(clock.to_utc(1'000, start), start);
  clock.on_reading({125'001'000, 6s, start});  // 8 ns a tick.
  EXPECT_EQ(clock.to_utc(125'001'100, start + second), start + 800);
  EXPECT_EQ(clock.to_utc(125'000'900, start + second), start - 800);
  EXPECT_EQ(clock.to_utc(125'001'100, start + 500), start + 500);
  EXPECT_EQ(clock.to_utc(std::uint64_t{1} << 63, start + 7), start + 7);
}

TEST(nic_clock, without_readings_a_frame_that_waited_is_placed_by_one_that_did_not) {
  NicClock clock(false);
  EXPECT_EQ(clock.to_utc(0, start + 900), start + 900);
  EXPECT_EQ(clock.to_utc(2'000, start + 2'100), start + 2'100);
  EXPECT_EQ(clock.to_utc(3'000, start + 50'000), start + 3'100);
}

TEST(nic_clock, a_clock_that_stands_still_is_not_believed) {
  NicClock clock(false);
  for (const TimeNs now : {start, start + 1'000}) EXPECT_EQ(clock.to_utc(7, now), now);
}

TEST(nic_clock, without_readings_a_small_step_is_forgotten_within_a_second) {
  NicClock clock(false);
  TimeNs error = 0;
  for (TimeNs ms = 0; ms <= 1'000; ++ms) {
    const TimeNs arrival = start + ms * 1'000'000 + (ms == 0 ? 0 : second / 10);
    error = clock.to_utc(static_cast<std::uint64_t>(ms * 1'000'000), arrival) - arrival;
  }
  EXPECT_EQ(error, 0);
}

TEST(nic_clock, without_readings_drift_and_steps_are_followed) {
  for (const TimeNs drift_ppm : {-90, 0, 90}) {
    NicClock clock(false);
    for (TimeNs ms = 0; ms < 10'000; ++ms) {
      const TimeNs arrival = start + ms * 1'000'000 + (ms >= 5'000 ? 60 * second : 0);
      const TimeNs waited = ms % 2 == 0 ? 0 : 300'000;
      const auto ticks = static_cast<std::uint64_t>(ms * (1'000'000 + drift_ppm));
      const TimeNs error = clock.to_utc(ticks, arrival + waited) - arrival;
      ASSERT_TRUE(error >= 0 && error <= 200) << error << " at " << ms << ", " << drift_ppm;
    }
  }
}

}  // namespace
}  // namespace fanwire::port
