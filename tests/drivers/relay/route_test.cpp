#include "relay/route.hpp"

#include <gtest/gtest.h>

namespace fanwire::relay {
namespace {

using namespace std::chrono_literals;

constexpr port::Endpoint a{1, 1};
constexpr port::Endpoint b{2, 2};
constexpr port::Endpoint c{3, 3};

TEST(Route, gives_each_address_once_and_one_that_failed_last) {
  Route route(std::array{a, b}, 1);
  EXPECT_EQ(route.take(0s), a);
  route.fail(a, 0s);
  EXPECT_EQ(route.take(1s), b);
  EXPECT_EQ(route.take(1s), a);
  EXPECT_EQ(route.take(1s), std::nullopt);
  EXPECT_EQ(route.due(), link::never);
}

TEST(Route, pauses_longer_after_each_failure_up_to_half_a_second_until_it_has_served) {
  Route route(std::array{a}, 1);
  for (int i = 0; i < 40; ++i) route.fail(a, 0s);
  EXPECT_GT(route.due(), 300ms);
  EXPECT_LT(route.due(), 500ms);
  EXPECT_EQ(route.take(route.due() - 1ns), std::nullopt);
  route.served(a);
  route.fail(a, 0s);
  EXPECT_LT(route.due(), 20ms);
}

TEST(Route, takes_a_detour_first_and_forgets_it_at_home) {
  Route route(std::array{a, b}, 1);
  route.detour(std::array{c, b});
  EXPECT_EQ(route.size(), 3U);
  EXPECT_EQ(route.take(0s), c);
  EXPECT_EQ(route.take(0s), b);
  route.come_home();
  route.fail(c, 0s);
  EXPECT_EQ(route.size(), 2U);
  EXPECT_EQ(route.take(0s), a);
}

}  // namespace
}  // namespace fanwire::relay
