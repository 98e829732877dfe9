#include "feed/calendar.hpp"

#include <gtest/gtest.h>

namespace fanwire::feed {
namespace {

TEST(Calendar, finds_dates_as_nasdaq_and_users_write_them) {
  for (const auto& [name, date] : std::initializer_list<std::pair<const char*, const char*>>{
           {"01302019.NASDAQ_ITCH50.gz", "2019-01-30"},
           {"10122012.NASDAQ_ITCH50", "2012-10-12"},
           {"12302019.NASDAQ_ITCH50 (1).gz", "2019-12-30"},
           {"S010322-v50.txt.gz", "2022-01-03"},
           {"20191230.BX_ITCH_50.gz", "2019-12-30"},
           {"itch50_20191230_directory.itch", "2019-12-30"},
           {"ex20101224.TEST_ITCH_50", "2010-12-24"},
           {"itch50-2019-12-30.bin", "2019-12-30"},
           {"2019_12_30", "2019-12-30"},
           {"2019-12-30 copy of 12302019", "2019-12-30"},
       }) {
    EXPECT_EQ(date_in_name(name).value_or("none"), date) << name;
  }
}

TEST(Calendar, does_not_guess_a_date) {
  for (const char* name : {"sample.itch", "20190230.itch", "123456789.itch", "30122019.itch",
                           "20191230-20191231.itch", "2019-1230.itch", "ITCH50.191230"}) {
    EXPECT_EQ(date_in_name(name).value_or("none"), "none") << name;
  }
}

TEST(Calendar, follows_daylight_saving) {
  const auto at = [](const char* date, TimeNs half_hours) {
    return format_time(TradingDay(date).at(half_hours * hour_ns / 2)).substr(0, 16);
  };
  EXPECT_EQ(at("2019-12-30", 19), "2019-12-30T14:30");
  EXPECT_EQ(at("2019-07-30", 19), "2019-07-30T13:30");
  EXPECT_EQ(at("2019-03-10", 3), "2019-03-10T06:30");
  EXPECT_EQ(at("2019-03-10", 19), "2019-03-10T13:30");
  EXPECT_EQ(at("2019-11-03", 1), "2019-11-03T04:30");
  EXPECT_EQ(at("2019-11-03", 19), "2019-11-03T14:30");
}

TEST(Calendar, refuses_what_is_no_date) {
  for (const char* date : {"", "2019-02-30", "12/30/2019", "2019-12", "1969-12-31", "9999-01-01"}) {
    EXPECT_THROW(TradingDay{date}, Error) << date;
  }
}

}  // namespace
}  // namespace fanwire::feed
