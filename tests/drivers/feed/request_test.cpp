// Asking a re-request server.
#include "allocations.hpp"
#include "feed/decoder.hpp"
#include "feed/framings.hpp"
#include "lines_fixture.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;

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

TEST_F(RequestTest, a_hole_is_still_asked_for_after_the_engine_was_held_up) {
  send("A", 1, 1);
  send("A", 3, 3);
  send("A", 4, 4);
  for (int tries = 0; tries < 10; ++tries) {
    pass(*handler->due_in());
    ASSERT_EQ(requests(), Strings{request(2, 1)});
  }
  // More than are asked for side by side.
  for (std::uint64_t number = 6; number <= 200; number += 2) send("A", number, number);
  send("A", 201, 201);
  pass(1s);
  serve(3, 201);
  EXPECT_EQ(contents().gaps, (Gaps{{2, 1}}));
  EXPECT_EQ(stream->last_sequence(), 200U);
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

}  // namespace
}  // namespace fanwire::feed
