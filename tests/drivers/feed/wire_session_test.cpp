#include "feed/wire_session.hpp"

#include <gtest/gtest.h>

namespace fanwire::feed {
namespace {

TEST(WireSession, is_the_feeds_own_name_where_that_fits) {
  const auto text = [](std::string_view source) {
    const auto name = wire_session(source);
    return name ? std::string(name->data(), name->size()) : "none";
  };
  EXPECT_EQ(text("mold/000010059B"), "000010059B");
  EXPECT_EQ(text("mold/\\x20\\x201/\\x5c"), "  1/\\     ");
  EXPECT_EQ(text("iex-tops/1/1353121792"), "1353121792");
  EXPECT_EQ(text("ticks/7"), "7         ");
  EXPECT_NE(text("iex-tops/1/1353121792@2020-01-01T00:00:00Z"),
            text("iex-tops/1/1353121792@2020-01-01T00:00:01Z"));
  EXPECT_EQ(text("itch/2019-12-30/abc"), "none");
  EXPECT_EQ(text(""), "none");
}

}  // namespace
}  // namespace fanwire::feed
