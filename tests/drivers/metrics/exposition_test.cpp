#include "metrics/exposition.hpp"

#include <gmock/gmock.h>
#include <prometheus/text_serializer.h>

#include <set>
#include <sstream>

namespace fanwire::metrics {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;
using Lines = std::vector<std::string>;

Lines lines_of(const StreamStat& stat) {
  Exposition exposition;
  exposition.add_stream("s", stat);
  std::istringstream text(prometheus::TextSerializer().Serialize(std::move(exposition).take()));
  Lines lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

StreamStat with_subscribers(const Lines& names) {
  StreamStat stat;
  for (const std::string& name : names) {
    stat.subscribers.push_back(
        {.name = name, .pid = 7, .state = "live", .lag = stat.subscribers.size()});
  }
  return stat;
}

TEST(Exposition, counters_get_names_types_labels_and_base_units) {
  StreamStat stat;
  stat.last_seq = 12;
  stat.durable_seq = 9;
  stat.stalled = "the disk is full";
  stat.counters = {
      {"line_b_losses", 3},    {"line_a_silent", 1},         {"disconnect_ns", 2'000'000'000},
      {"driver_rx_missed", 4}, {"mold_requests_refused", 5}, {"mold_requests_unsent", 6},
      {"my \"own\"", 8}};
  EXPECT_THAT(lines_of(stat),
              IsSupersetOf(Lines{
                  "# TYPE fanwire_messages_total counter",
                  R"(fanwire_messages_total{stream="s"} 12)",
                  R"(fanwire_durable_lag_messages{stream="s"} 3)",
                  R"(fanwire_journal_stalled{stream="s"} 1)",
                  R"(fanwire_line_lost_messages_total{stream="s",line="B"} 3)",
                  "# TYPE fanwire_line_silent gauge",
                  R"(fanwire_line_silent{stream="s",line="A"} 1)",
                  R"(fanwire_subscriber_disconnect_seconds_total{stream="s"} 2)",
                  R"(fanwire_nic_driver_faults_total{stream="s",name="rx_missed"} 4)",
                  R"(fanwire_mold_requests_total{stream="s",outcome="refused"} 5)",
                  R"(fanwire_mold_unsent_answers_total{stream="s"} 6)",
                  R"(fanwire_other{stream="s",name="my \"own\""} 8)",
              }));
}

TEST(Exposition, odd_names_stay_text_and_stay_apart) {
  const Lines lines = lines_of(with_subscribers({"a\"b\\c\nd", "\x1b[2J", "\xff[2J", "Zürich"}));
  const std::string lag = R"(fanwire_subscriber_lag_messages{stream="s",subscriber=)";
  EXPECT_THAT(
      lines, IsSupersetOf({lag + R"("a\"b\\c\nd",pid="7"} 0)", lag + R"("�[2J",pid="7"} 1)",
                           lag + R"("�[2J",pid="7",copy="2"} 2)", lag + R"("Zürich",pid="7"} 3)"}));
}

TEST(Exposition, a_remote_subscriber_is_known_by_its_address) {
  StreamStat stat = with_subscribers({"far"});
  stat.subscribers[0].address = "192.0.2.1:9";
  stat.subscribers[0].counters = {{"repairs", 4}};
  const std::string labels = R"({stream="s",subscriber="far",address="192.0.2.1:9"})";
  EXPECT_THAT(lines_of(stat), IsSupersetOf({"fanwire_subscriber_lag_messages" + labels + " 0",
                                            "fanwire_subscriber_repairs_total" + labels + " 4"}));
}

TEST(Exposition, ten_thousand_subscribers_of_one_name_each_have_a_series) {
  const Lines lines = lines_of(with_subscribers(Lines(10'000, "same")));
  std::set<std::string> series;
  for (const std::string& line : lines) {
    if (line.starts_with("fanwire_subscriber_lag")) series.insert(line.substr(0, line.rfind(' ')));
  }
  EXPECT_EQ(series.size(), 10'000U);
  EXPECT_THAT(lines, Contains(R"(fanwire_greatest_lag_messages{stream="s"} 9999)"));
  EXPECT_THAT(lines, Contains(R"(fanwire_subscribers{stream="s",state="live"} 10000)"));
}

}  // namespace
}  // namespace fanwire::metrics
