#include "cascade/schema.hpp"

#include <gmock/gmock.h>

#include <random>

#include "addresses.hpp"

namespace fanwire::cascade {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Schema : public ::testing::Test {
 protected:
  const Plan plan{the_origin,
                  2,
                  9,
                  {{{node_at(1), the_origin, 1}, {node_at(2), the_origin, 1}},
                   {{node_at(3), node_at(2), 4}, {node_at(4), node_at(1), 3}}},
                  {1, 2},
                  {node_at(9)},
                  1000};
  const Orders orders{
      {"s", {~0ULL, 2, {node_at(1), the_origin}, true, 7, {{node_at(3), 5}}, 4, {1, 2}}}};
  const Report report{Report::Role::leaving,
                      {3, 1000},
                      {{"s", {{~0ULL, 5, 0, 6, 7, true, true, true, node_at(1), 8}, 9, 10}}}};
};

std::string with(std::string text, std::string_view part, std::string_view instead) {
  return text.replace(text.find(part), part.size(), instead);
}

TEST_F(Schema, every_record_comes_back_as_it_was) {
  const auto survives = []<class Record>(const Record& record) {
    return decode<Record>(encode(record)) == record;
  };
  EXPECT_TRUE(survives(plan));
  EXPECT_TRUE(survives(Plan{.origin = the_origin}));
  EXPECT_TRUE(survives(orders));
  EXPECT_TRUE(survives(Orders()));
  EXPECT_TRUE(survives(report));
  EXPECT_TRUE(survives(Announcement{the_origin, 2}));
  EXPECT_TRUE(survives(Entrances{the_origin, {{node_at(1), 0}, {node_at(2), 9}}}));
}

TEST_F(Schema, a_malformed_plan_is_refused_with_the_cause) {
  const std::string good = encode(plan);
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "not a JSON object"},
           {good.substr(0, good.size() / 2), "not a JSON object"},
           {std::string(100'000, '['), "not a JSON object"},
           {"{}", "'version' not found"},
           {with(good, "\"version\":1", "\"version\":2"), "version 2"},
           {with(good, "\"demand\":9", "\"demand\":-9"), "whole number"},
           {with(good, "\"demand\":9", "\"demand\":1"), "exceeds the demand"},
           {with(good, "127.1.0.3", "127.1.0.1"), "two places"},
           {with(good, "127.1.0.3", "127.1.0.0"), "two places"},
           {with(good, "127.1.0.3", "<b>"), "not an IPv4 address"},
           {with(good, ",1,4]", ",2,4]"), "not in the tier above"},
           {with(good, "]]],", "]],[]],"), "tier 3 is empty"},
       }) {
    EXPECT_THAT([&bad = text] { static_cast<void>(decode<Plan>(bad)); },
                ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

TEST_F(Schema, orders_cannot_name_a_folder_elsewhere) {
  EXPECT_THROW(static_cast<void>(decode<Orders>(with(encode(orders), "\"s\"", "\"../s\""))), Error);
}

TEST_F(Schema, damaged_records_throw_error_and_nothing_else) {
  std::mt19937 random(1);
  const auto damage = [&]<class Record>(const Record& record) {
    int refused = 0;
    for (int i = 0; i < 2000; ++i) {
      std::string text = encode(record);
      text[random() % text.size()] = "0-9\"[]{},:x\xff"[random() % 12];
      try {
        static_cast<void>(decode<Record>(text));
      } catch (const Error&) {
        ++refused;
      }
    }
    return refused;
  };
  EXPECT_GT(damage(plan), 1000);
  EXPECT_GT(damage(orders), 1000);
  EXPECT_GT(damage(report), 1000);
}

}  // namespace
}  // namespace fanwire::cascade
