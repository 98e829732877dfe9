// Two lines, the re-request server, and wild numbers.
#include "allocations.hpp"
#include "fanwire/inspect.hpp"
#include "feed/calendar.hpp"
#include "feed/decoder.hpp"
#include "feed/feed_inputs.hpp"
#include "feed/framings.hpp"
#include "feed/wire_session.hpp"
#include "handler_fixture.hpp"
#include "port/simulated_port.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;

class LinesTest : public FeedHandlerTest {
 protected:
  void SetUp() override {
    options.lines = {"first", ""};
    FeedHandlerTest::SetUp();
  }

  void send_on(std::size_t line, std::uint64_t first, std::uint64_t last) {
    on_line = line;
    send("A", first, last);
  }
  [[nodiscard]] std::uint64_t counter(std::string_view which) const {
    return stream->counter(which).value();
  }
};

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

class RequestTest : public LinesTest {
 protected:
  void SetUp() override {
    options.can_request = true;
    LinesTest::SetUp();
  }

  Strings requests() {
    Strings all;
    for (Bytes one = handler->take_request(); !one.empty(); one = handler->take_request()) {
      all.emplace_back(as_text(one));
    }
    return all;
  }
  static std::string request(std::uint64_t first, std::uint64_t count) {
    return padded("A", 10) + big(first, 8) + big(count, 2);
  }
  void answer(const std::string& packet) {
    const port::Datagram datagram = {as_bytes(packet), {}, {}};
    handler->on_answers({&datagram, 1});
  }
  void answer(std::uint64_t first, std::uint64_t last) {
    answer(mold_packet("A", first, numbered(first, last)));
  }
  /// Plays a server that has the messages from `first` to `last`, until nothing more is due.
  /// Returns how many round trips that took.
  int serve(std::uint64_t first, std::uint64_t last) {
    int trips = 0;
    for (; handler->due_in() && trips < 10'000; ++trips) {
      pass(*handler->due_in());
      for (const std::string& each : requests()) {
        const std::uint64_t from = load_big64(as_bytes(each).data() + 10);
        if (from >= first && from <= last) answer(from, std::min(last, from + 49));
      }
    }
    return trips;
  }
};

TEST_F(RequestTest, a_hole_waits_for_the_other_line_and_then_is_asked_for_until_it_is_whole) {
  send_on(0, 1, 2);
  send_on(0, 12, 12);
  pass(9ms);
  EXPECT_EQ(requests(), Strings{});
  send_on(1, 1, 4);
  pass(1ms);
  EXPECT_EQ(requests(), Strings{request(5, 7)});
  answer(4, 6);
  answer(4, 6);
  EXPECT_EQ(requests(), Strings{request(7, 5)});
  answer(7, 14);
  EXPECT_EQ(requests(), Strings{});
  EXPECT_EQ(contents().payloads, numbered(1, 14));
  EXPECT_EQ(handler->totals().requests, 2U);
  EXPECT_EQ(handler->totals().recovered, 2U);
}

TEST_F(RequestTest, only_after_its_tries_does_a_hole_become_a_gap) {
  send("A", 1, 1);
  send("A", 3, 3);
  send("A", 4, 4);
  pass(10ms);
  for (int tries = 0; tries < 10; ++tries) {
    ASSERT_EQ(requests(), Strings{request(2, 1)});
    ASSERT_EQ(handler->due_in(), 50ms);
    ASSERT_EQ(stream->last_sequence(), 1U);
    pass(50ms);
  }
  EXPECT_EQ(requests(), Strings{});
  EXPECT_EQ(contents().gaps, (Gaps{{2, 1}}));
}

TEST_F(RequestTest, an_iex_request_names_its_feed_and_range) {
  send(iex_packet(1, 1, {iex_halt("A")}));
  send(iex_packet(5, 2, {}));
  pass(10ms);
  EXPECT_EQ(requests(), Strings{"\x01\x01" + little(0x8003, 2) + little(1, 4) + little(777, 4) +
                                little(1, 4) + little(2, 8) + little(4, 8)});
}

TEST_F(RequestTest, answers_that_were_not_asked_for_change_nothing) {
  answer(1, 1);
  send("A", 1, 1);
  answer(50, 51);
  answer(mold_packet("B", 2, {"other"}));
  answer(mold_end("A", 9));
  answer("short");
  const std::string strangers = mold_packet("A", 2, {"forged"});
  handler->on_answers(std::array{port::Datagram{as_bytes(strangers), {2, 2}, {}}}, {1, 1});
  EXPECT_FALSE(handler->due_in());
  EXPECT_EQ(stream->last_sequence(), 1U);
  EXPECT_EQ(handler->totals().strays, 4U);
  EXPECT_EQ(handler->totals().malformed, 1U);
}

TEST_F(RequestTest, a_restarted_engine_asks_for_what_it_missed_though_the_lines_are_silent) {
  send("A", 1, 10);
  start();
  serve(1, 300);
  EXPECT_EQ(contents().payloads, numbered(1, 300));
  EXPECT_EQ(contents().gaps, Gaps{});
}

TEST_F(RequestTest, a_long_hole_is_fetched_in_several_stretches_at_once) {
  send("A", 1, 1);
  send("A", 50'000, 50'000);
  EXPECT_LT(serve(1, 50'000), 1000 / 4);
  EXPECT_LT(handler->totals().requests, 1200U);
  EXPECT_TRUE(contents().payloads == numbered(1, 50'000));
}

TEST_F(RequestTest, a_new_stream_starts_with_the_oldest_message_that_the_server_has) {
  send("A", 900, 900);
  serve(777, 900);
  EXPECT_EQ(contents().payloads, numbered(777, 900));
  EXPECT_EQ(contents().gaps, Gaps{});
}

TEST_F(RequestTest, what_overflows_the_memory_is_asked_for_again) {
  options.held_bytes_max = 10'000;
  start();
  send("A", 1, 1);
  send("A", 100, 100);
  pass(10ms);
  answer(2, 2);
  for (std::uint64_t number = 101; number <= 500; ++number) send("A", number, number);
  serve(1, 500);
  EXPECT_EQ(contents().payloads, numbered(1, 500));
}

TEST_F(RequestTest, so_is_what_only_the_dropped_one_of_two_overlapping_packets_had) {
  options.held_bytes_max = 1600;
  start();
  send("A", 1, 1);
  send("A", 12, 13);
  send("A", 10, 50);
  answer(2, 2);
  send("A", 51, 51);
  answer(3, 11);
  ASSERT_EQ(stream->last_sequence(), 13U);
  serve(1, 51);
  EXPECT_EQ(contents().payloads, numbered(1, 51));
}

TEST_F(RequestTest, a_server_that_has_stopped_helping_costs_no_packet_that_came) {
  options.held_bytes_max = 10'000;
  start();
  send("A", 1, 1);
  send("A", 3, 3);
  answer(2, 2);
  pass(1s);
  for (std::uint64_t number = 6; number <= 500; ++number) {
    send("A", number, number);
    answer(5, 5);  // It has all but the first of the hole.
  }
  EXPECT_EQ(contents().gaps, (Gaps{{4, 1}}));
  EXPECT_EQ(stream->last_sequence(), 499U);
}

TEST_F(RequestTest, a_silent_server_is_not_swamped_and_its_holes_end_together) {
  for (std::uint64_t number = 1; number <= 6001; number += 2) send("A", number, number);
  send("A", 6002, 6002);
  const auto began = now;
  serve(0, 0);
  EXPECT_EQ(handler->totals().gaps, 3000U);
  EXPECT_EQ(handler->totals().requests, 320U);
  EXPECT_EQ(now - began, 510ms);
}

TEST_F(RequestTest, the_segments_of_one_iex_answer_do_not_each_ask_for_the_rest) {
  send(iex_packet(1, 1, {iex_halt("A")}));
  send(iex_packet(50, 2, {}));
  pass(10ms);
  EXPECT_EQ(requests().size(), 1U);
  for (std::uint64_t number = 2; number < 40; ++number) {
    answer(iex_packet(number, 3, {iex_halt("A")}));
    pass(1ms);
    ASSERT_EQ(requests(), Strings{});
  }
  pass(4ms);
  EXPECT_EQ(requests().size(), 1U);
}

TEST_F(RequestTest, a_new_session_waits_for_the_requests_of_the_old) {
  send("A", 1, 1);
  send(mold_end("A", 4));
  send(mold_packet("B", 1, numbered(4, 4)));
  pass(100ms);
  serve(1, 3);
  EXPECT_EQ(contents().payloads, numbered(1, 4));
}

TEST_F(RequestTest, holes_requests_and_gaps_allocate_nothing) {
  // Each round has a hole that line B fills, one that the server fills, and one that stays.
  constexpr std::uint64_t rounds = 400;
  Strings packets;
  for (std::uint64_t number = 1; number <= 7 * rounds; ++number) {
    packets.push_back(mold_packet("A", number, numbered(number, number)));
  }
  options.request_tries = 2;
  name = "counted";
  start();
  std::size_t rounds_that_allocate = 0;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const auto datagram = [&](std::size_t index) {
      return std::array{port::Datagram{as_bytes(packets[7 * round + index]), {}, {}}};
    };
    const std::size_t logged_before = log.size();
    const std::size_t before = allocations();
    for (const std::size_t index : {0U, 2U, 4U, 6U}) handler->on_datagrams(datagram(index), 0);
    for (const std::size_t index : {0U, 1U, 2U}) handler->on_datagrams(datagram(index), 1);
    for (int step = 0; step < 3; ++step) {
      pass(50ms);
      while (!handler->take_request().empty()) continue;
      handler->on_answers(datagram(3));
    }
    // A new session does, and so does a line of the log, of which there are only so many.
    if (round != 0 && allocations() != before && log.size() == logged_before)
      ++rounds_that_allocate;
  }
  handler->finish();
  EXPECT_EQ(rounds_that_allocate, 0U);
  EXPECT_LT(std::ranges::count(log, '\n'), 300);
  EXPECT_EQ(handler->totals().gaps, rounds);
  EXPECT_EQ(handler->totals().recovered, rounds);
}

/// MoldUDP64's layout, with each message as its own key.
template <const std::string_view& given_name>
struct Echo : MoldFraming {
  static constexpr std::string_view name = given_name;
  static bool read_header(Bytes datagram, Packet& packet) {
    if (!MoldFraming::read_header(datagram, packet)) return false;
    packet.session = {.high = 7, .low = 2};
    return true;
  }
  static std::string key_of(Bytes message) { return std::string(as_text(message)); }
};
constexpr std::string_view echo_name = "echo";
constexpr std::string_view taken_name = "mold";

TEST_F(RequestTest, a_custom_decoder_has_its_own_sessions_keys_and_requests) {
  EXPECT_THROW(handler.emplace(*stream, options, make_decoder(Echo<taken_name>())), Error);
  handler.emplace(*stream, options, make_decoder(Echo<echo_name>()));
  send(mold_packet("A", 1, {"one", std::string(256, 'x')}));
  send(mold_packet("A", 4, {"four"}));
  pass(10ms);
  EXPECT_EQ(requests().size(), 1U);
  answer(mold_packet("A", 3, {"three"}));
  EXPECT_EQ(contents().keys, (Strings{"one", "", "three", "four"}));

  start();  // With the built-in decoders, which cannot go on with that session.
  EXPECT_EQ(stream->recovered().sources.at("echo/2/7"), 5U);
  EXPECT_EQ(requests(), Strings{});
  send("A", 1, 1);
  EXPECT_EQ(stream->last_sequence(), 5U);
}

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
