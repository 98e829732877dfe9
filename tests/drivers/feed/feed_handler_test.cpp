#include "feed/feed_handler.hpp"

#include <gtest/gtest.h>

#include "fanwire/inspect.hpp"
#include "feed/calendar.hpp"
#include "feed/describe.hpp"
#include "feed/mold.hpp"
#include "feed/synthetic_itch.hpp"
#include "handler_fixture.hpp"
#include "no_room.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;

TEST_F(FeedHandlerTest, a_packet_that_waited_long_is_not_timed_within_a_range_that_has_ended) {
  const TimeNs arrival =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  // The first begins the session, and the second takes the path for packets in order.
  for (const std::uint64_t number : {1U, 2U}) {
    const TimeNs ended = std::max(arrival, stream->last_time()) + 1;
    for (int i = 0; i < 6000 && stream->settled_time() < ended; ++i)
      std::this_thread::sleep_for(10ms);
    const std::string packet = mold_packet("day", number, numbered(number, number));
    handler->on_datagrams(std::array{port::Datagram{as_bytes(packet), {}, {}, arrival}}, 0);
    EXPECT_GE(contents().times.at(number - 1), ended);
  }
}

TEST_F(FeedHandlerTest, journals_a_synthetic_day_under_its_symbols) {
  const SyntheticDay day = {.symbols = 500, .messages = 100'000};
  for (const PacketBytes& packet : mold_packets(day)) send(std::string(as_text(packet)));
  const Contents got = contents();
  ASSERT_EQ(got.payloads.size(), day.messages);
  SyntheticItch itch(day);
  for (std::size_t index = 0; index < day.messages; ++index) {
    ASSERT_EQ(got.payloads[index], as_text(itch.next()));
    ASSERT_EQ(got.keys[index], itch.key());
  }
  const FeedInfo info = feed_info(read_notes(name, dir.path()));
  EXPECT_TRUE(info.itch && !info.iex);
  EXPECT_EQ(info.time_zone, "America/New_York");
}

TEST_F(FeedHandlerTest, keys_itch_by_what_its_locates_stand_for) {
  const Strings messages = {itch_delete(7),     itch_add(7, "AAPL"),    itch_delete(7),
                            itch_add(0, "IPO"), itch_add(7, "MSFT"),    itch_delete(7),
                            itch_add(7, ""),    itch_add(9, "EIGHTLET")};
  send(mold_packet("A", 1, messages));
  EXPECT_EQ(contents().keys,
            (Strings{"#7", "AAPL", "AAPL", "", "MSFT", "MSFT", "MSFT", "EIGHTLET"}));
}

TEST_F(FeedHandlerTest, keeps_unknown_messages_of_any_length_whole_and_keyless) {
  Strings messages = {itch_add(7, "AAPL") + 'x', itch_add(7, "AAPL").substr(0, 35)};
  for (std::size_t size = 0; size < 300; ++size) messages.emplace_back(size, '\xFF');
  send(mold_packet("A", 1, messages));
  EXPECT_EQ(contents().payloads, messages);
  EXPECT_EQ(contents().keys, Strings(messages.size()));
}

TEST_F(FeedHandlerTest, keys_iex_by_symbol) {
  send(iex_packet(1, 5,
                  {iex_halt("SPY"), "SO" + little(0, 8), iex_halt("QQQ") + "longer",
                   'z' + iex_halt("SPY").substr(1), iex_halt("SPY").substr(0, 12), ""}));
  EXPECT_EQ(contents().keys, (Strings{"SPY", "", "QQQ", "", "", ""}));
}

TEST_F(FeedHandlerTest, drops_duplicates_however_they_are_packed) {
  send("A", 1, 3);
  send("A", 1, 2);
  send("A", 3, 5);
  EXPECT_EQ(contents().payloads, numbered(1, 5));
  EXPECT_EQ(handler->totals().duplicates, 3U);
}

TEST_F(FeedHandlerTest, a_reordered_packet_waits_and_makes_no_gap) {
  send("A", 1, 2);
  EXPECT_FALSE(handler->due_in());
  send("A", 5, 5);
  send("A", 6, 6);
  pass(9ms);
  EXPECT_EQ(handler->due_in(), 1ms);
  EXPECT_EQ(stream->last_sequence(), 2U);
  send("A", 3, 4);
  EXPECT_FALSE(handler->due_in());
  EXPECT_EQ(contents().payloads, numbered(1, 6));
  EXPECT_EQ(contents().gaps, Gaps{});
}

TEST_F(FeedHandlerTest, a_hole_becomes_a_gap_and_its_messages_are_then_late) {
  send("A", 1, 2);
  send("A", 5, 5);
  send("A", 6, 6);
  pass(10ms);
  EXPECT_EQ(contents().gaps, (Gaps{{3, 2}}));
  EXPECT_TRUE(logged("mold/A: gap: messages 3 to 4 missing")) << log;
  start();
  send("A", 3, 4);
  EXPECT_EQ(stream->last_sequence(), 4U);
  EXPECT_EQ(handler->totals().late, 2U);
  EXPECT_TRUE(logged("too late to place messages 3 to 4")) << log;
}

TEST_F(FeedHandlerTest, heartbeats_and_the_end_of_session_reveal_a_lost_tail) {
  send("A", 1, 2);
  send(mold_packet("A", 5, {}));
  pass(1s);
  send(mold_packet("A", 5, {}));
  send("A", 5, 5);
  send(mold_end("A", 9));
  pass(1500ms);
  EXPECT_EQ(contents().gaps, (Gaps{{3, 2}, {6, 3}}));
}

TEST_F(FeedHandlerTest, joining_in_mid_session_is_no_gap) {
  send("A", 102, 103);
  send("A", 100, 101);
  pass(10ms);
  EXPECT_EQ(contents().payloads, numbered(100, 103));
  EXPECT_EQ(contents().gaps, Gaps{});
}

TEST_F(FeedHandlerTest, the_stream_is_known_as_a_feed_before_its_first_packet) {
  const auto notes = read_notes(name, dir.path());
  EXPECT_TRUE(notes.contains(incremental_note));
  EXPECT_EQ(feed_info(notes).time_zone, exchange_time_zone);
}

TEST_F(FeedHandlerTest, full_memory_ends_a_wait_early) {
  options.held_bytes_max = 2000;
  start();
  send("A", 1, 1);
  for (std::uint64_t number = 3; number <= 50; ++number) send("A", number, number);
  EXPECT_EQ(stream->last_sequence(), 49U);
  EXPECT_EQ(contents().gaps, (Gaps{{2, 1}}));
}

TEST_F(FeedHandlerTest, counts_and_skips_malformed_packets) {
  send("A", 1, 1);
  const std::string mold = mold_packet("A", 2, numbered(7, 8));
  const std::string iex = iex_packet(1, 1, {iex_halt("A"), iex_halt("B")});
  Strings bad = {mold + 'x', iex + 'x', mold_packet("A", 0, {"x"}), mold_packet("A", ~0ULL, {"x"})};
  for (const std::string& whole : {mold, iex}) {
    for (std::size_t size = 0; size < whole.size(); ++size) bad.push_back(whole.substr(0, size));
  }
  send(bad);
  send("A", 2, 3);
  EXPECT_EQ(contents().payloads, numbered(1, 3));
  EXPECT_EQ(stream->counter("feed_malformed").value(), bad.size());
}

TEST_F(FeedHandlerTest, a_malformed_packet_anywhere_in_a_burst_gives_no_message) {
  send("A", 1, 1);
  std::uint64_t next = 2;
  std::uint64_t spoilt = 0;
  // A packet is checked while the one before it is written, which may be longer or shorter.
  for (const std::uint64_t before : {1U, 3U, 9U}) {
    const auto wrong = [&](std::uint64_t count) {
      return mold_packet("A", next + before, Strings(count, "wrong"));
    };
    for (int fault = 0; fault < 4; ++fault, ++spoilt, next += before + 3) {
      std::string bad = wrong(3);
      if (fault == 0) bad.pop_back();
      if (fault == 1) bad += 'x';
      if (fault == 2) bad = wrong(2).substr(0, mold::header_bytes) + bad.substr(mold::header_bytes);
      if (fault == 3) bad = wrong(4).substr(0, mold::header_bytes) + bad.substr(mold::header_bytes);
      send(Strings{mold_packet("A", next, numbered(next, next + before - 1)), bad,
                   mold_packet("A", next + before, numbered(next + before, next + before + 2))});
    }
  }
  EXPECT_EQ(contents().payloads, numbered(1, next - 1));
  EXPECT_EQ(stream->counter("feed_malformed").value(), spoilt);
}

TEST_F(FeedHandlerTest, a_new_session_follows_an_ended_one_and_forgets_its_locates) {
  send(mold_packet("A", 1, {itch_add(7, "AAPL")}));
  send(mold_end("A", 2));
  send(mold_packet("B", 3, {itch_delete(7)}));
  send(mold_packet("B", 4, {}));
  send(mold_end("A", 2));
  pass(10ms);
  start();
  send(mold_packet("B", 4, {itch_delete(7)}));
  EXPECT_EQ(contents().keys, (Strings{"AAPL", "#7", "#7"}));
  EXPECT_EQ(contents().gaps, (Gaps{{1, 2}}));
}

TEST_F(FeedHandlerTest, a_new_session_replaces_a_silent_one_after_its_stragglers) {
  send("A", 1, 2);
  send(mold_packet("B", 1, numbered(4, 4)));
  send("A", 3, 3);
  send(mold_packet("B", 2, numbered(5, 5)));
  pass(1500ms);
  pass(1500ms);
  EXPECT_EQ(contents().payloads, numbered(1, 5));
}

TEST_F(FeedHandlerTest, strays_do_not_derail_the_feed) {
  send("OLD", 1, 1);
  send(mold_end("OLD", 2));
  send(mold_packet("A", 1, {itch_add(1, "AAPL")}));
  pass(10ms);

  send("OLD", 1, 2);
  send(iex_packet(1, 1, {iex_halt("SPY")}));
  pass(2s);
  send("OTHER", 1, 1);
  pass(1s);
  send(mold_packet("A", 2, {}));
  pass(1s);
  send("A", 2, 2);

  EXPECT_FALSE(handler->due_in());
  EXPECT_EQ(contents().keys, (Strings{"#1", "AAPL", "AAPL"}));
  EXPECT_EQ(handler->totals().strays, 3U);
  EXPECT_EQ(handler->totals().late, 1U);
}

TEST_F(FeedHandlerTest, a_flood_of_sessions_does_not_derail_the_feed) {
  for (std::uint64_t number = 1; number <= 1000; ++number) {
    send("A", number, number);
    send(std::to_string(number), 1, 3);
  }
  send(mold_packet("A", 1001, {}));
  handler->finish();
  EXPECT_EQ(contents().payloads, numbered(1, 1000));
  EXPECT_EQ(handler->totals().strays, 1000U);
}

TEST_F(FeedHandlerTest, the_feed_takes_over_from_a_stray_that_came_first) {
  send(iex_packet(1, 1, {iex_halt("SPY")}));
  for (std::uint64_t number = 1; number <= 3; ++number) send("A", number, number);
  pass(1500ms);
  EXPECT_EQ(stream->last_sequence(), 4U);
}

TEST_F(FeedHandlerTest, iex_restarts_at_one_only_with_its_newest_send_time) {
  const Strings run = {iex_packet(1, 10, {iex_halt("A")}), iex_packet(2, 20, {iex_halt("B")})};
  send(run);
  send(run);
  send(iex_packet(1, 15, {iex_halt("A")}));
  send(iex_packet(1, 30, {}));
  send(iex_packet(1, 40, {iex_halt("C")}));
  pass(10ms);
  send(iex_packet(2, 50, {iex_halt("D")}));
  start();
  send(run);
  send(iex_packet(1, 40, {iex_halt("C")}));
  send(iex_packet(1, 60, {iex_halt("E")}));
  handler->finish();
  EXPECT_EQ(contents().keys, (Strings{"A", "B", "C", "D", "E"}));
}

TEST_F(FeedHandlerTest, an_iex_restart_whose_start_is_lost_is_a_gap_and_not_duplicates) {
  send(iex_packet(1, hour_ns, Strings(5, iex_halt("A", hour_ns))));
  send(iex_packet(3, 2 * hour_ns, {iex_halt("A", hour_ns)}));
  send(iex_packet(3, 2 * hour_ns, {iex_halt("B", 2 * hour_ns)}));
  send(iex_packet(4, 2 * hour_ns, {}));
  pass(10ms);
  EXPECT_EQ(contents().keys, (Strings{"A", "A", "A", "A", "A", "B"}));
  EXPECT_EQ(contents().gaps, (Gaps{{1, 2}}));
}

TEST_F(FeedHandlerTest, an_iex_restart_while_the_engine_was_killed_is_still_recognised) {
  send(iex_packet(1, hour_ns, {iex_halt("A", hour_ns)}));
  send(iex_packet(2, 2 * hour_ns, Strings(4, iex_halt("A", 2 * hour_ns))));
  start();
  send(iex_packet(3, 3 * hour_ns, {iex_halt("B", 3 * hour_ns)}));
  handler->finish();
  EXPECT_EQ(contents().keys, (Strings{"A", "A", "A", "A", "A", "B"}));
  EXPECT_EQ(contents().gaps, (Gaps{{1, 2}}));
}

TEST_F(FeedHandlerTest, resumes_its_position_and_locates_after_a_restart) {
  send(mold_packet("A", 1, {itch_add(1, "AAPL"), itch_delete(1)}));
  start();
  send("A", 2, 3);
  start();
  send("A", 6, 6);
  pass(1500ms);
  EXPECT_EQ(contents().keys, Strings(4, "AAPL"));
  EXPECT_EQ(contents().gaps, (Gaps{{4, 2}}));
}

TEST_F(FeedHandlerTest, what_a_full_disk_refuses_is_kept_or_becomes_a_gap) {
  options.held_bytes_max = 100'000;
  start();
  const Strings messages(7, std::string(1000, 'x'));
  std::uint64_t next = 1;
  {
    const NoRoom no_room;
    for (; next < 40'000; next += messages.size()) send(mold_packet("A", next, messages));
  }
  ASSERT_NE(handler->status(), Status::ok);
  EXPECT_TRUE(logged("cannot journal message")) << log;
  const Sequence stored = stream->last_sequence();
  // The engine makes room on a thread of its own.
  for (int tries = 0; tries < 30'000 && handler->status() != Status::ok; ++tries) {
    usleep(1000);
    pass(*handler->due_in());
  }
  handler->finish();
  const Contents got = contents();
  ASSERT_EQ(got.gaps.size(), 1U);
  EXPECT_EQ(got.gaps[0].first, stored + 1);
  EXPECT_GT(got.payloads.size(), stored);
  EXPECT_EQ(got.payloads.size() + got.gaps[0].second, next - 1);
}

TEST_F(FeedHandlerTest, any_loss_duplication_and_reordering_gives_the_messages_or_exact_gaps) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    name = std::to_string(seed);
    start();
    const DamagedFeed feed(seed, seed % 5 * 10);
    std::span<const std::string> rest = feed.packets;
    while (!rest.empty()) {
      const std::size_t count = std::min<std::size_t>(rest.size(), 1 + (rest.size() * seed) % 7);
      send(rest.first(count));
      rest = rest.subspan(count);
      pass(100us);
    }
    pass(1500ms);
    ASSERT_FALSE(handler->due_in());
    const Contents got = contents();
    ASSERT_EQ(got.payloads, feed.payloads);
    ASSERT_EQ(got.gaps, feed.gaps);
  }
}

TEST_F(FeedHandlerTest, disorder_beyond_the_wait_leaves_no_message_unaccounted_for) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    SCOPED_TRACE(seed);
    name = std::to_string(seed);
    start();
    for (const std::string& packet : DamagedFeed(seed, 300).packets) {
      send(packet);
      pass(1ms);
    }
    handler->finish();
    const Contents got = contents();
    EXPECT_GT(handler->totals().late, 0U);
    SyntheticItch day({.seed = seed, .symbols = 20, .messages = 1000});
    auto gap = got.gaps.begin();
    auto payload = got.payloads.begin();
    for (std::uint64_t number = 1; number <= 1000; ++number) {
      const Bytes sent = day.next();
      if (gap == got.gaps.end() || number < gap->first) {
        ASSERT_TRUE(payload != got.payloads.end() && *payload++ == as_text(sent)) << number;
      } else if (number + 1 == gap->first + gap->second) {
        ++gap;
      }
    }
    ASSERT_TRUE(payload == got.payloads.end() && gap == got.gaps.end());
  }
}

}  // namespace
}  // namespace fanwire::feed
