#include "feed/synthetic_itch.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "feed/layouts.hpp"

namespace fanwire::feed {
namespace {

TEST(SyntheticItch, gives_valid_messages_in_time_order_with_the_directory_first) {
  SyntheticItch day({.symbols = 100, .messages = 100'000});
  std::map<char, int> by_type;
  std::map<std::string_view, double> by_key;
  TimeNs time = 0;
  int count = 0;
  for (Bytes message = day.next(); !message.empty(); message = day.next(), ++count) {
    ASSERT_TRUE(itch::is_known(message)) << count;
    ASSERT_GE(itch::time_of_day(message), time);
    time = itch::time_of_day(message);
    const char type = as_text(message)[0];
    ASSERT_EQ(type == 'R', count >= 1 && count <= 100);
    ++by_type[type];
    ++by_key[day.key()];
  }
  EXPECT_EQ(count, 100'000);
  EXPECT_EQ(by_type.size(), 11U);
  EXPECT_NEAR(by_type['A'], 43'000, 1000);
  EXPECT_NEAR(by_key[day.symbols()[0]] / by_key[day.symbols()[9]], 10, 1);
}

TEST(SyntheticItch, bursts_put_a_hundredth_of_the_day_in_its_first_and_last_moments) {
  constexpr TimeNs open = 34'200'000'000'000;
  constexpr TimeNs close = 57'600'000'000'000;
  constexpr TimeNs moment = 1'500'000'000;
  SyntheticItch day({.symbols = 10, .messages = 100'000, .bursts = true});
  int opening = 0;
  int closing = 0;
  TimeNs time = 0;
  for (Bytes message = day.next(); !message.empty(); message = day.next()) {
    ASSERT_GE(itch::time_of_day(message), time);
    time = itch::time_of_day(message);
    opening += time >= open && time < open + moment ? 1 : 0;
    closing += time >= close - moment ? 1 : 0;
  }
  EXPECT_EQ(time, close);
  EXPECT_NEAR(opening, 1000, 2);
  EXPECT_NEAR(closing, 1000, 2);
}

TEST(SyntheticItch, depends_on_its_seed_alone) {
  const auto day = [](std::uint64_t seed) { return mold_packets({seed, 10, 1000}); };
  EXPECT_TRUE(day(1) == day(1));
  EXPECT_FALSE(day(1) == day(2));
}

TEST(SyntheticItch, has_as_many_distinct_symbols_as_there_are_locates) {
  const SyntheticItch day({.symbols = 65'535});
  EXPECT_EQ(std::set(day.symbols().begin(), day.symbols().end()).size(), 65'535U);
  EXPECT_THROW(SyntheticItch({.symbols = 65'536}), Error);
  EXPECT_THROW(SyntheticItch({.symbols = 0}), Error);
}

}  // namespace
}  // namespace fanwire::feed
