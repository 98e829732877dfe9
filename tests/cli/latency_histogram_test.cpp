#include "latency/histogram.hpp"

#include <gmock/gmock.h>

#include <random>

namespace fanwire::cli::latency {
namespace {

Histogram scattered(std::uint64_t count) {
  Histogram histogram;
  for (std::uint64_t i = 1; i <= count; ++i) histogram.add(i * i * i * 37 % 1'000'000'007 + 50);
  return histogram;
}

// The expected texts are what HdrHistogram 2.1.11 for Java prints for the same values.
TEST(Histogram, writes_the_percentile_format_of_hdr_histogram) {
  EXPECT_EQ(scattered(4).as_hgrm(), R"(       Value     Percentile TotalCount 1/(1-Percentile)

       0.087 0.000000000000          1           1.00
       0.087 0.100000000000          1           1.11
       0.087 0.200000000000          1           1.25
       0.346 0.300000000000          2           1.43
       0.346 0.400000000000          2           1.67
       0.346 0.500000000000          2           2.00
       1.049 0.550000000000          3           2.22
       1.049 0.600000000000          3           2.50
       1.049 0.650000000000          3           2.86
       1.049 0.700000000000          3           3.33
       1.049 0.750000000000          3           4.00
       2.419 0.775000000000          4           4.44
       2.419 1.000000000000          4
#[Mean    =        0.975, StdDeviation   =        0.905]
#[Max     =        2.419, Total count    =            4]
#[Buckets =           32, SubBuckets     =         2048]
)");
  EXPECT_THAT(scattered(100'000).as_hgrm(), ::testing::EndsWith(R"(
  999817.215 0.999609375000      99970        2560.00
  999817.215 0.999658203125      99970        2925.71
 1000341.503 0.999707031250     100000        3413.33
 1000341.503 1.000000000000     100000
#[Mean    =   498882.736, StdDeviation   =   289504.818]
#[Max     =  1000341.503, Total count    =       100000]
#[Buckets =           32, SubBuckets     =         2048]
)"));
}

TEST(Histogram, percentiles_are_those_of_the_sorted_values_to_three_digits) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> values(10'000);
  Histogram histogram;
  Histogram rest;
  for (std::uint64_t& value : values) {
    value = random() >> (24 + random() % 36);
    (value % 2 == 0 ? histogram : rest).add(value);
  }
  histogram.add(rest);
  std::ranges::sort(values);
  for (const std::size_t rank : {1UL, 1'000UL, 5'000UL, 9'900UL, 9'990UL, 9'999UL, 10'000UL}) {
    const std::uint64_t exact = values[rank - 1];
    EXPECT_THAT(histogram.at(static_cast<double>(rank) / 100),
                ::testing::AllOf(::testing::Ge(exact), ::testing::Le(exact + exact / 1000)));
  }
}

TEST(Histogram, takes_zero_and_holds_the_greatest_value_at_its_limit) {
  Histogram histogram;
  EXPECT_EQ(histogram.at(50), 0U);
  histogram.add(0);
  histogram.add(~std::uint64_t{0});
  EXPECT_EQ(histogram.at(50), 0U);
  EXPECT_EQ(histogram.at(100), (std::uint64_t{1} << 42) - 1);
}

}  // namespace
}  // namespace fanwire::cli::latency
