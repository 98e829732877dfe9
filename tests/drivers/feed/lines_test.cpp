// Lines A and B.
#include <deque>

#include "fanwire/inspect.hpp"
#include "feed/calendar.hpp"
#include "feed/feed_inputs.hpp"
#include "feed/wire_session.hpp"
#include "lines_fixture.hpp"
#include "port/simulated_port.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;

TEST_F(LinesTest, the_first_copy_wins_at_once_however_the_lines_pack) {
  send_on(0, 1, 2);
  send_on(1, 1, 5);
  EXPECT_EQ(stream->last_sequence(), 5U);
  send_on(0, 3, 4);
  send_on(0, 5, 6);
  EXPECT_EQ(stream->last_sequence(), 6U);
  send_on(1, 6, 6);
  EXPECT_EQ(contents().payloads, numbered(1, 6));
  EXPECT_EQ(counter("line_a_packets"), 3U);
  EXPECT_EQ(counter("line_a_wins"), 2U);
  EXPECT_EQ(counter("line_b_wins"), 1U);
  EXPECT_EQ(handler->totals().duplicates, 6U);
}

TEST_F(LinesTest, lines_that_share_a_port_are_told_apart) {
  struct Shared : port::Port {
    std::span<const port::Datagram> receive() override { return std::exchange(burst, {}); }
    Input::Wakeup wakeup() override { return {}; }
    port::PortCounters counters() override { return {}; }
    std::span<const port::Datagram> burst;
  } shared;
  LineInput input(shared, *handler, 0, 2);
  const auto arrive = [&](const std::vector<std::pair<std::uint8_t, std::uint64_t>>& packets) {
    std::deque<std::string> bytes;
    std::vector<port::Datagram> burst;
    for (const auto& [line, number] : packets) {
      bytes.push_back(mold_packet("A", number, numbered(number, number)));
      burst.push_back({as_bytes(bytes.back()), {}, {}, 0, line});
    }
    shared.burst = burst;
    EXPECT_EQ(input.poll(), packets.size());
  };
  arrive({{1, 1}, {0, 1}});
  arrive({{0, 2}, {1, 2}, {1, 3}, {0, 4}, {1, 4}});
  arrive({{1, 5}, {0, 5}, {1, 7}, {0, 7}});
  EXPECT_EQ(contents().payloads, numbered(1, 5));
  now += 2s;  // The input runs the timer, which gives the hole up.
  for (int turn = 0; turn < 1000; ++turn) input.poll();
  EXPECT_EQ(stream->last_sequence(), 6U);
  EXPECT_EQ(counter("line_a_packets"), 5U);
  EXPECT_EQ(counter("line_b_packets"), 6U);
  EXPECT_EQ(counter("line_a_wins"), 2U);
  EXPECT_EQ(counter("line_b_wins"), 4U);
}

TEST_F(LinesTest, a_line_loses_what_it_skips_and_not_what_it_reorders) {
  for (const std::uint64_t first : {1U, 5U, 3U, 11U}) send_on(0, first, first + 1);
  send_on(1, 1, 12);
  pass(10ms);
  EXPECT_EQ(counter("line_a_losses"), 4U);
  EXPECT_EQ(counter("line_b_losses"), 0U);
  EXPECT_EQ(contents().payloads, numbered(1, 12));
}

TEST_F(LinesTest, a_silent_line_is_logged_once_and_so_is_its_return) {
  options.silence_wait = 3s;
  start();
  for (std::uint64_t second = 1; second <= 7; ++second) {
    send_on(1, second, second);
    pass(1s);
  }
  EXPECT_EQ(log, "line A (first) has been silent for 3 s\n");
  EXPECT_EQ(counter("line_a_silent"), 1U);
  EXPECT_EQ(handler->due_in(), 3s);
  send_on(0, 8, 8);
  EXPECT_TRUE(logged("line A (first) is back after 7 s")) << log;
  EXPECT_EQ(counter("line_a_silent"), 0U);
  EXPECT_EQ(counter("line_a_silences"), 1U);
  EXPECT_EQ(counter("line_b_silences"), 0U);
}

TEST_F(LinesTest, a_later_iex_line_that_packs_differently_is_no_restart) {
  const Strings all = {iex_halt("A", hour_ns), iex_halt("B", hour_ns), iex_halt("C", hour_ns)};
  send(iex_packet(1, hour_ns + 1, {all[0]}));
  on_line = 1;
  send(iex_packet(1, hour_ns + 2, all));
  handler->finish();
  EXPECT_EQ(contents().payloads, all);
}

TEST_F(LinesTest, the_end_is_told_once_the_journal_has_all_before_it) {
  int ends = 0;
  options.on_session_end = [&] { ++ends; };
  start();
  const auto end = [&] { return session_end(read_notes(name, dir.path()), "mold/A"); };
  send("A", 1, 2);
  send(mold_end("A", 4));
  EXPECT_EQ(end(), std::nullopt);
  send("A", 3, 3);
  send(mold_end("A", 4));
  EXPECT_EQ(end(), 4U);
  start();
  send(mold_end("A", 4));
  EXPECT_EQ(ends, 1);
  send("A", 4, 4);
  EXPECT_EQ(end(), std::nullopt);
}

TEST_F(LinesTest, a_start_is_told_once_its_number_is_settled_even_with_no_message) {
  Strings starts;
  options.on_session_start = [&](std::string_view source, std::uint64_t next) {
    starts.push_back(std::string(source) + ':' + std::to_string(next));
  };
  start();
  send("A", 7, 7);
  send("A", 8, 8);
  EXPECT_EQ(starts, Strings{});
  pass(10ms);
  send(mold_end("A", 9));
  send(mold_packet("B", 1, {}));
  pass(10ms);
  send(mold_packet("B", 1, {}));
  EXPECT_EQ(starts, (Strings{"mold/A:7", "mold/B:1"}));
}

TEST_F(LinesTest, a_copy_that_waits_in_a_port_while_the_engine_is_held_up_makes_no_gap) {
  port::Simulation simulation(1);
  port::SimulatedPort a(simulation, {1, 1});
  port::SimulatedPort b(simulation, {2, 2});
  LineInput input_a(a, *handler, 0);
  LineInput input_b(b, *handler, 1);
  const auto put = [&](port::SimulatedPort& line, std::uint64_t first, std::uint64_t last) {
    const std::string packet = mold_packet("A", first, numbered(first, last));
    line.send(std::array{port::Outgoing{as_bytes(packet), line.local()}});
  };
  const auto poll = [&](Input& input) {
    for (int turns = 0; turns < 100; ++turns) input.poll();
  };
  put(a, 1, 199);
  for (const std::uint64_t number : {201U, 202U, 204U, 205U}) put(a, number, number);
  poll(input_a);
  poll(input_b);
  for (std::uint64_t number = 1; number <= 200; ++number) put(b, number, number);
  now += 30ms;
  poll(input_a);
  poll(input_b);
  EXPECT_EQ(contents().gaps, (Gaps{{203, 1}}));
}

TEST_F(LinesTest, one_packet_from_the_middle_of_an_unknown_session_is_a_stray) {
  send("A", 1, 1);
  send(mold_end("A", 2));
  for (on_line = 0; on_line < 2; ++on_line) send("OLDER", 90, 90);
  pass(10ms);
  pass(2s);
  EXPECT_EQ(handler->totals().strays, 2U);
  EXPECT_EQ(stream->last_sequence(), 1U);
}

TEST_F(LinesTest, refuses_a_line_that_it_lacks) {
  on_line = 2;
  EXPECT_THROW(send("A", 1, 1), Error);
}

}  // namespace
}  // namespace fanwire::feed
