// Wild sequence numbers.
#include "feed/calendar.hpp"
#include "lines_fixture.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;

using WildTest = LinesTest;

TEST_F(WildTest, the_good_packets_after_a_wild_one_are_kept) {
  std::uint64_t next = 1;
  std::uint64_t wild = 0;
  const auto go_on = [&](std::uint64_t count) {
    for (const std::uint64_t end = next + count; next < end; ++next) send_on(0, next, next);
  };
  go_on(3);
  for (const std::uint64_t jump : {100ULL, 300ULL, 5000ULL, 1ULL << 32, 1ULL << 62}) {
    for (const Strings& messages : {Strings(), Strings{"wild"}}) {
      for (on_line = 0; on_line < 2; ++on_line) send(mold_packet("A", next + jump, messages));
      pass(jump > 4096 ? 1h : jump > 256 ? 1000ms : 9ms);
      go_on(400);
      ASSERT_EQ(stream->last_sequence(), next - 1) << jump;
      ASSERT_EQ(handler->totals().wild, ++wild) << jump;
    }
  }
  pass(1h);
  EXPECT_EQ(contents().payloads, numbered(1, next - 1));
  EXPECT_EQ(contents().gaps, Gaps{});
  EXPECT_EQ(counter("line_a_losses"), 0U);
  EXPECT_TRUE(logged("mold/A: dropped a packet numbered 104")) << log;
}

TEST_F(WildTest, nor_is_one_believed_as_the_first_packet_or_the_last) {
  send("A", 1ULL << 40, 1ULL << 40);
  pass(1s);
  send("A", 9000, 9001);
  send("A", 9002, 9003);
  pass(10ms);
  send(mold_end("A", 1ULL << 50));
  EXPECT_FALSE(handler->due_in());
  handler->finish();
  EXPECT_EQ(contents().payloads, numbered(9000, 9003));
  EXPECT_EQ(counter("line_a_losses"), 0U);
  EXPECT_EQ(contents().gaps, Gaps{});
}

TEST_F(WildTest, a_wild_iex_number_makes_no_restart) {
  send(iex_packet(1, hour_ns, {iex_halt("A", hour_ns)}));
  send(iex_packet(1ULL << 40, hour_ns, {}));
  send(iex_packet(2, 2 * hour_ns, {iex_halt("B", 2 * hour_ns)}));
  EXPECT_EQ(contents().keys, (Strings{"A", "B"}));
  EXPECT_EQ(handler->totals().sessions, 1U);
}

TEST_F(WildTest, nor_does_a_low_one) {
  send(iex_packet(1, 10, Strings(5, iex_halt("A"))));
  std::uint64_t next = 6;
  for (const Strings& messages : {Strings(), Strings{iex_halt("WILD")}}) {
    const auto time = static_cast<TimeNs>(10 * next);
    for (on_line = 0; on_line < 2; ++on_line) send(iex_packet(1, time, messages));
    pass(1s);
    on_line = 0;
    send(iex_packet(next++, time + 1, {iex_halt("A")}));
  }
  handler->finish();
  EXPECT_EQ(contents().keys, Strings(7, "A"));
  EXPECT_EQ(handler->totals().sessions, 1U);
  EXPECT_EQ(handler->totals().wild, 2U);
}

TEST_F(WildTest, a_near_one_is_not_believed_before_the_next_heartbeat_is_due) {
  send("A", 1, 5);
  send("A", 9, 9);
  pass(1s);
  for (std::uint64_t number = 6; number <= 8; ++number) send("A", number, number);
  EXPECT_EQ(contents().payloads, numbered(1, 8));
}

TEST_F(WildTest, a_flood_of_them_takes_no_room) {
  options.held_bytes_max = 8000;
  start();
  send("A", 1, 1);
  for (std::uint64_t index = 1; index <= 1000; ++index) send("A", index << 20, index << 20);
  send("A", 2, 2);
  EXPECT_EQ(handler->totals().wild, 1000U);
  EXPECT_EQ(contents().payloads, numbered(1, 2));
}

TEST_F(WildTest, a_long_jump_is_believed_on_a_second_witness) {
  send("A", 1, 1);
  send("A", 1'000'000, 1'000'000);
  send("A", 1'000'001, 1'000'001);
  pass(10ms);
  EXPECT_EQ(stream->last_sequence(), 3U);
  send(mold_packet("A", 2'000'000, {}));
  pass(5s);
  send(mold_packet("A", 2'000'000, {}));
  send("A", 2'001'000, 2'001'000);
  pass(1500ms);
  EXPECT_EQ(contents().gaps, (Gaps{{2, 999'998}, {1'000'002, 999'998}, {2'000'000, 1000}}));
}

}  // namespace
}  // namespace fanwire::feed
