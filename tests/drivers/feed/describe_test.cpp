#include "feed/describe.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "feed/digits.hpp"
#include "feed/layouts.hpp"
#include "fixtures.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;

std::string text_of(const std::string& payload, const FeedInfo& feed = {true, true}) {
  std::string line;
  return describe(feed, as_bytes(payload), line) ? line : "unknown" + line;
}

/// "TYPE LENGTH SYMBOL_OFFSET" for each type, in the order given.
std::string shapes_of(std::string_view types, const std::array<Shape, 256>& shapes) {
  std::string text;
  for (const char type : types) {
    const Shape shape = shapes.at(static_cast<std::uint8_t>(type));
    text += type + std::to_string(shape.size) + '@' + std::to_string(shape.symbol_offset) + ' ';
  }
  return text;
}

TEST(Layouts, have_the_specified_lengths_and_symbol_offsets) {
  EXPECT_EQ(shapes_of("SRHYLVWKJhAFECXDUPQBINO", itch::shapes),
            "S12@0 R39@11 H25@11 Y20@11 L26@15 V35@0 W12@0 K28@11 J35@11 h21@11 A36@24 F40@24 "
            "E31@0 C36@0 X23@0 D19@0 U35@0 P44@24 Q40@19 B19@0 I50@28 N20@11 O48@11 ");
  EXPECT_EQ(shapes_of("SDHIOPTBEXAQ85aMRLC", iex::shapes),
            "S10@0 D31@10 H22@10 I18@10 O18@10 P19@10 T38@10 B38@10 E18@10 X26@10 A80@10 Q42@10 "
            "830@10 530@10 a38@10 M38@10 R26@10 L46@10 C18@10 ");
}

TEST(Digits, agree_with_the_c_library) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> values = {0, ~0ULL, 1ULL << 63};
  for (std::uint64_t power = 1, zeros = 0; zeros < 20; power *= 10, ++zeros) {
    values.insert(values.end(), {power - 1, power, power + 1, -power});
  }
  while (values.size() < 50'000) values.push_back(random() >> values.size() % 64);
  for (const std::uint64_t value : values) {
    std::array<char, 64> text{};
    ASSERT_EQ(std::string(text.data(), write_decimal(text.data(), value)), std::to_string(value));

    const auto time = static_cast<TimeNs>(value);
    const TimeNs fraction = (time % second_ns + second_ns) % second_ns;
    const std::time_t second = time / second_ns - (time % second_ns < 0 ? 1 : 0);
    std::tm fields{};
    std::strftime(text.data(), text.size(), "%FT%T.", gmtime_r(&second, &fields));
    ASSERT_EQ(format_time(time),
              text.data() + std::to_string(second_ns + fraction).substr(1) + 'Z');
  }
  std::array<char, 64> text{};
  EXPECT_EQ(std::string(text.data(), write_time_of_day(text.data(), 1205 * 3600 + 62)),
            "1205:01:02");
}

TEST(Describe, reads_numbers_of_every_size) {
  const Bytes bytes = as_bytes("\x81\x82\x83\x84\x85\x86\x87\x88");
  for (std::size_t size = 1; size <= 8; ++size) {
    const std::size_t unused = 64 - 8 * size;
    EXPECT_EQ(number_in(bytes.first(size), std::endian::big), 0x8182838485868788 >> unused);
    EXPECT_EQ(number_in(bytes.first(size), std::endian::little),
              0x8887868584838281 << unused >> unused);
  }
}

TEST(Describe, shows_itch_fields) {
  EXPECT_EQ(text_of(itch_add(7, "AAPL", 34'200'000'000'125)),
            "AddOrder locate=7 tracking=0 time=09:30:00.000000125 order=42 side=B shares=100 "
            "stock=AAPL price=123.4500");
}

TEST(Describe, shows_iex_fields_of_a_lengthened_message) {
  const std::string quote = "Q@" + little(1'500'000'000'000'000'001, 8) + padded("SPY", 8) +
                            little(200, 4) + little(990'500, 8) + little(-5ULL, 8) + little(7, 4);
  EXPECT_EQ(text_of(quote + "new"),
            "Quote flags=0x40 time=2017-07-14T02:40:00.000000001Z symbol=SPY bid_size=200 "
            "bid=99.0500 ask=-0.0005 ask_size=7 extra_bytes=3");
}

TEST(Describe, declines_what_the_stream_s_feeds_do_not_define) {
  EXPECT_EQ(text_of(""), "unknown");
  EXPECT_EQ(text_of("zebra"), "unknown");
  EXPECT_EQ(text_of(itch_add(1, "A") + 'x'), "unknown");
  EXPECT_EQ(text_of(itch_add(1, "A"), {}), "unknown");
  EXPECT_EQ(text_of(iex_halt("A"), {.itch = true}), "unknown");
}

TEST(Describe, writes_only_printable_ascii_for_any_bytes) {
  std::mt19937 random(1);
  for (const auto* shapes : {&itch::shapes, &iex::shapes}) {
    for (std::size_t round = 0; round < 256 * 20; ++round) {
      std::string payload(shapes->at(round % 256).size, 0);
      if (payload.empty()) continue;
      std::ranges::generate(payload, [&] { return static_cast<char>(random()); });
      payload[0] = static_cast<char>(round);
      const std::string text = text_of(payload);
      ASSERT_NE(text, "unknown");
      ASSERT_TRUE(std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) << text;
    }
  }
}

}  // namespace
}  // namespace fanwire::feed
