#include "feed/file_source.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "fanwire/inspect.hpp"
#include "feed/calendar.hpp"
#include "feed/synthetic_itch.hpp"
#include "fixtures.hpp"
#include "scratch_dir.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;
using Paths = std::vector<std::filesystem::path>;

/// A packet as a capture holds it, a second into 1970 or later.
struct Captured {
  std::string packet;
  std::uint64_t second = 1;
  std::uint16_t port = 1000;
};

std::string pcap(const std::vector<Captured>& packets) {
  constexpr std::uint32_t raw_ip = 101;
  std::string file = little(0xA1B2C3D4, 4) + little(2, 2) + little(4, 2) + little(0, 8) +
                     little(65'535, 4) + little(raw_ip, 4);
  for (const auto& [packet, second, port] : packets) {
    const std::size_t size = 28 + packet.size();
    file += little(second, 8) + little(size, 4) + little(size, 4);
    file += big(0x4500, 2) + big(size, 2) + big(0, 4) + big(0x4011'0000, 4) + big(0x0A00'0001, 4) +
            big(0xEF00'0001, 4);
    file += big(9, 2) + big(port, 2) + big(8 + packet.size(), 2) + big(0, 2) + packet;
  }
  return file;
}

std::string mold(const std::string& session, std::uint64_t first, std::uint64_t last) {
  return mold_packet(session, first, numbered(first, last));
}

class FileSourceTest : public ::testing::Test {
 protected:
  std::filesystem::path file(const std::string& file_name, const std::string& bytes) {
    std::ofstream(dir.path() / file_name, std::ios::binary) << bytes;
    return dir.path() / file_name;
  }
  FileOptions options(Paths paths) {
    return {.paths = std::move(paths), .dir = dir.path(), .log = [this](std::string_view line) {
              log.append(line).append("\n");
            }};
  }
  FileReport add(Paths paths) {
    return import_files(name, options(std::move(paths)), {.segment_bytes = segment_bytes_min});
  }
  /// Expects an Error with each of these texts, and that the stream is as it was.
  void expect_refusal(Paths paths, const Strings& texts) {
    const auto state = [&] {
      const bool exists = std::filesystem::exists(dir.path() / name);
      return std::pair(exists, exists ? read_range(name, dir.path()).last_seq : 0);
    };
    const auto before = state();
    std::string reason = "not refused";
    try {
      add(std::move(paths));
    } catch (const Error& error) {
      reason = error.what();
    }
    for (const std::string& text : texts) EXPECT_NE(reason.find(text), reason.npos) << reason;
    EXPECT_EQ(state(), before);
  }
  [[nodiscard]] Contents contents() const { return read_stream(name, dir.path()); }
  [[nodiscard]] bool logged(std::string_view text) const { return log.find(text) != log.npos; }

  ScratchDir dir;
  std::string name = "s";
  std::string log;
};

TEST_F(FileSourceTest, an_itch_file_gives_its_own_times_and_passes_unknown_types) {
  const Strings messages = {"zebra", itch_add(1, "AAPL", 10 * hour_ns), "yak",
                            itch_delete(1, 9 * hour_ns), itch_delete(1, 11 * hour_ns + 1)};
  EXPECT_TRUE(add({file("07302019.NASDAQ_ITCH50", blocks(messages) + big(0, 2))}).complete);
  const Contents got = contents();
  EXPECT_EQ(got.payloads, messages);
  EXPECT_EQ(got.keys, (Strings{"", "AAPL", "", "AAPL", "AAPL"}));
  EXPECT_EQ(format_time(got.times[0]), "2019-07-30T14:00:00.000000000Z");
  EXPECT_EQ(got.times[3], got.times[0]);
  EXPECT_EQ(format_time(got.times[4]), "2019-07-30T15:00:00.000000001Z");
}

TEST_F(FileSourceTest, each_longer_cut_of_an_itch_file_adds_only_what_is_new) {
  const std::string whole = blocks(numbered(1, 4));
  const std::size_t record = whole.size() / 4;
  for (std::size_t size = record; size <= whole.size(); size += 1 + size % 3) {
    const FileReport report = add({file("20191230", whole.substr(0, size))});
    ASSERT_EQ(report.complete, size % record == 0) << size;
    ASSERT_EQ(contents().payloads, numbered(1, size / record)) << size;
  }
  EXPECT_TRUE(logged("byte 42: the file ends within message 3")) << log;
}

TEST_F(FileSourceTest, without_lengths_an_unknown_type_ends_an_itch_file) {
  const std::string zero = big(0, 2);
  const auto path = file("20191230", zero + itch_delete(1) + zero + "zebra" + blocks({"x"}));
  EXPECT_FALSE(add({path}).complete);
  EXPECT_EQ(contents().payloads.size(), 1U);
  EXPECT_TRUE(logged("byte 21: message 2 has no length and an unknown type")) << log;
}

TEST_F(FileSourceTest, damage_within_an_itch_file_ends_it_and_is_not_taken_for_unknown_types) {
  const std::string whole = blocks(numbered(1, 5000));
  const std::size_t place = blocks(numbered(1, 100)).size();
  const Strings damages = {big(5, 2), big(900, 2), big(0xFFFF, 2), std::string(4096, 0)};
  for (const std::string& damage : damages) {
    log.clear();
    const auto path = file("20191230", std::string(whole).replace(place, damage.size(), damage));
    EXPECT_FALSE(add({path}).complete);
    EXPECT_TRUE(logged("byte 2100: the file is damaged")) << log;
    EXPECT_EQ(contents().payloads, numbered(1, 100));
  }
  EXPECT_TRUE(add({file("20191230", whole)}).complete);
  EXPECT_EQ(contents().payloads, numbered(1, 5000));
}

TEST_F(FileSourceTest, an_itch_file_is_known_when_renamed_shortened_or_followed_by_other_days) {
  const auto monday = file("20191230", blocks(numbered(1, 9)));
  const auto tuesday = file("20191231", blocks(numbered(1, 9)));
  const auto start = file("20191230.start", blocks(numbered(1, 4)));
  EXPECT_EQ(add({monday, start, monday}).totals.messages, 9U);
  EXPECT_EQ(add({file("renamed", blocks(numbered(1, 9)))}).totals.messages, 0U);
  EXPECT_EQ(add({tuesday, monday}).totals.messages, 9U);
  const FileReport again = add({start, monday, tuesday});
  EXPECT_TRUE(again.complete);
  EXPECT_EQ(again.totals.messages, 0U);
  EXPECT_EQ(again.totals.duplicates, 22U);
}

TEST_F(FileSourceTest, another_itch_file_of_the_same_date_is_not_mistaken_for_it) {
  add({file("20191230", blocks(numbered(1, 9)))});
  Strings other = numbered(1, 8);
  other[6] = itch_delete(2, 7);
  expect_refusal({file("20191230.other", blocks(other))},
                 {"2019-12-30T05:00:00.000000007Z", "2019-12-30T05:00:00.000000009Z"});
  EXPECT_EQ(add({file("20191230.later", blocks(numbered(20, 22)))}).totals.messages, 3U);
}

TEST_F(FileSourceTest, pieces_of_an_itch_day_share_locates_and_add_up_to_the_whole) {
  const std::string head = blocks({itch_add(1, "AAPL")}) + blocks(numbered(1, 3));
  add({file("20191230.b", blocks(numbered(4, 6))), file("20191230.a", head)});
  add({file("20191230.overlap", blocks(numbered(5, 7)))});
  add({file("20191230", head + blocks(numbered(4, 9)))});
  add({file("20191231", blocks(numbered(1, 1)))});
  Strings keys(10, "AAPL");
  keys.emplace_back("#1");
  EXPECT_EQ(contents().keys, keys);
}

TEST_F(FileSourceTest, a_cut_itch_file_cannot_be_completed_after_a_later_day) {
  add({file("20191230.cut", blocks(numbered(1, 4))), file("20191231", blocks(numbered(1, 2)))});
  expect_refusal({file("20191230", blocks(numbered(1, 9)))},
                 {"2019-12-30T05:00:00.000000005Z", "2019-12-31T05:00:00.000000002Z"});
}

TEST_F(FileSourceTest, an_itch_file_resumes_after_retention_has_taken_its_start) {
  const auto path = dir.path() / "20191230";
  write_binary_file({.symbols = 100, .messages = 400'000}, path);
  {
    Engine engine({.dir = dir.path()});
    Stream& stream = engine.open(
        name, {.segment_bytes = segment_bytes_min, .retain = {.bytes = segment_bytes_min}});
    FileSource source(stream, options({path}));
    while (stream.last_sequence() < 350'000) source.poll();
    for (int tries = 0; tries < 30'000 && read_range(name, dir.path()).first_seq == 1; ++tries) {
      std::this_thread::sleep_for(1ms);
    }
  }
  ASSERT_GT(read_range(name, dir.path()).first_seq, 1U);
  add({path});
  EXPECT_EQ(read_range(name, dir.path()).last_seq, 400'000U);
}

TEST_F(FileSourceTest, one_refused_file_keeps_all_out_and_leaves_no_stream) {
  const auto good = file("20191230", blocks(numbered(1, 5)));
  expect_refusal({good, file("empty", "")}, {"empty holds no feed"});
  expect_refusal({good, file("text", "hello\x1b, world\n")}, {"holds no feed", "hello\\x1b"});
  expect_refusal({good, file("zeros", std::string(999, 0))}, {"holds no feed"});
  expect_refusal({good, file("undated", blocks(numbered(1, 5)))}, {"undated", "--date"});
  expect_refusal({good, dir.path() / "absent"}, {"absent", "No such file"});
  expect_refusal({good, dir.path()}, {"is a folder"});
  expect_refusal({good, file("20191230.b", blocks({itch_delete(2, 3)}))}, {"older"});
  expect_refusal({good, file("dns", pcap({{"a query", 1, 53}}))}, {"no feed", "239.0.0.1:53"});
  expect_refusal({file("beats", pcap({{mold_packet("A", 1, {})}}))}, {"no feed", "heartbeats"});
}

TEST_F(FileSourceTest, lines_and_successive_sessions_are_one_feed) {
  const FileReport report = add({file("ab", pcap({{mold("A", 1, 2), 1, 1000},
                                                  {"other traffic", 1, 53},
                                                  {mold("A", 5, 5), 2, 1000},
                                                  {mold("A", 1, 4), 3, 1001},
                                                  {mold_packet("B", 1, numbered(7, 8)), 4, 1001},
                                                  {"malformed", 4, 1001},
                                                  {mold("A", 6, 6), 5, 1000}}))});
  EXPECT_TRUE(report.complete);
  EXPECT_EQ(report.totals.malformed, 1U);
  EXPECT_EQ(contents().payloads, numbered(1, 8));
}

TEST_F(FileSourceTest, several_feeds_need_a_filter) {
  const auto two = file("two", pcap({{mold("A", 1, 2), 1, 1000}, {mold("B", 1, 3), 1, 2000}}));
  expect_refusal({two}, {"--filter", "mold/A to 239.0.0.1:1000", "mold/B to 239.0.0.1:2000"});
  expect_refusal({file("iex", pcap({{iex_packet(1, 1, {iex_halt("A")}, 0x8003)},
                                    {iex_packet(1, 1, {iex_halt("A")}, 0x8004)}}))},
                 {"iex-tops/1/777", "iex-deep/1/777"});
  FileOptions filtered = options({two});
  filtered.filter = "udp port 2000";
  EXPECT_EQ(import_files(name, filtered).totals.messages, 3U);
}

TEST_F(FileSourceTest, sessions_side_by_side_on_one_address_are_several_feeds) {
  std::vector<Captured> packets;
  for (std::uint64_t number = 1; number <= 100; ++number) {
    for (const char* session : {"A", "B"}) packets.push_back({mold(session, number, number)});
  }
  expect_refusal({file("two", pcap(packets))}, {"several feeds", "mold/A", "mold/B"});
}

TEST_F(FileSourceTest, a_straggler_of_an_old_session_beyond_the_memory_bound_is_late) {
  std::vector<Captured> packets = {{mold("A", 1, 1)}, {mold_packet("B", 1, {itch_add(1, "AAPL")})}};
  for (std::uint64_t number = 2; number < 600; ++number) {
    packets.push_back({mold_packet("B", number, {std::string(60'000, 'x')})});
  }
  packets.push_back({mold("A", 2, 2), 2});
  packets.push_back({mold("B", 600, 600), 9});
  EXPECT_FALSE(add({file("capture", pcap(packets))}).complete);
  EXPECT_TRUE(logged("mold/A: too late to place message 2")) << log;
  EXPECT_EQ(contents().keys.back(), "AAPL");
}

TEST_F(FileSourceTest, more_holes_than_are_remembered_are_still_waited_for) {
  constexpr std::uint64_t count = 40'001;
  std::vector<Captured> packets;
  for (std::uint64_t number = 1; number <= count; number += 2) {
    packets.push_back({mold("A", number, number), packets.size()});
  }
  for (std::uint64_t number = count - 1; number != 0; number -= 2) {
    packets.push_back({mold("A", number, number), packets.size()});
  }
  EXPECT_TRUE(add({file("capture", pcap(packets))}).complete);
  EXPECT_TRUE(contents().payloads == numbered(1, count));
}

TEST_F(FileSourceTest, captures_are_taken_in_time_order_and_fill_each_other_s_holes) {
  const auto first = file("z", pcap({{mold("A", 1, 2), 1}, {mold("A", 5, 6), 2}}));
  const auto second = file("a", pcap({{mold("A", 3, 4), 3}, {mold("A", 7, 8), 4}}));
  EXPECT_TRUE(add({second, first}).complete);
  EXPECT_EQ(contents().payloads, numbered(1, 8));
}

TEST_F(FileSourceTest, an_earlier_piece_or_session_is_refused_with_both_times) {
  add({file("b", pcap({{mold("A", 5, 6), 20}}))});
  for (const char* session : {"A", "B"}) {
    expect_refusal({file("a", pcap({{mold(session, 1, 4), 10}}))}, {"00:00:10.0", "00:00:20.0"});
  }
}

TEST_F(FileSourceTest, another_session_of_the_same_name_is_not_taken_for_duplicates) {
  add({file("a", pcap({{mold("A", 1, 4), 10}}))});
  expect_refusal({file("b", pcap({{mold_packet("A", 1, numbered(5, 6)), 20}}))}, {"differs"});
}

TEST_F(FileSourceTest, a_gap_is_reported_again_and_what_would_fill_it_is_too_late) {
  const auto holed = file("holed", pcap({{mold("A", 1, 2), 1}, {mold("A", 5, 6), 3}}));
  for (int round = 0; round < 2; ++round) {
    log.clear();
    EXPECT_FALSE(add({holed}).complete);
    EXPECT_TRUE(logged("messages 3 to 4 missing")) << log;
  }
  const FileReport report =
      add({file("whole", pcap({{mold("A", 1, 7), 2}, {mold("A", 1, 6), 3}}))});
  EXPECT_FALSE(report.complete);
  EXPECT_TRUE(logged("too late to place 2 of messages 1 to 6")) << log;
  EXPECT_EQ(contents().payloads.size(), 5U);
  EXPECT_EQ(contents().gaps, (Gaps{{3, 2}}));
}

TEST_F(FileSourceTest, any_disorder_is_undone_even_if_the_import_is_stopped_and_repeated) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    name = std::to_string(seed);
    const DamagedFeed feed(seed, seed % 3 == 0 ? 100'000 : seed * 3);
    std::vector<Captured> packets;
    for (const std::string& packet : feed.packets) {
      packets.push_back({packet, 1 + packets.size() + packet.size() % 3});
    }
    const auto path = file("capture", pcap(packets));
    {
      Engine engine({.dir = dir.path()});
      FileSource source(engine, name, {.segment_bytes = segment_bytes_min}, options({path}));
      for (std::uint64_t step = 0; step < seed % 7; ++step) source.poll();
    }
    EXPECT_EQ(add({path}).complete, feed.gaps.empty());
    const Contents got = contents();
    ASSERT_EQ(got.payloads, feed.payloads);
    ASSERT_EQ(got.gaps, feed.gaps);
  }
}

TEST_F(FileSourceTest, only_a_file_that_is_accepted_makes_the_stream_a_feed) {
  Engine engine({.dir = dir.path()});
  Stream& stream = engine.open(name, {.segment_bytes = segment_bytes_min});
  EXPECT_THROW(FileSource(stream, options({file("20191230.txt", "no feed")})), Error);
  EXPECT_FALSE(read_notes(name, dir.path()).contains(incremental_note));
  const FileSource source(stream, options({file("20191230", blocks(numbered(1, 2)))}));
  EXPECT_TRUE(read_notes(name, dir.path()).contains(incremental_note));
}

TEST_F(FileSourceTest, a_paced_source_plays_only_what_is_due) {
  const Strings messages = {itch_delete(1, 0), itch_delete(1, 1), itch_delete(1, 10 * hour_ns)};
  const Paths paths = {file("20191230", blocks(messages)),
                       file("capture", pcap({{mold("A", 1, 2), 1}, {mold("A", 3, 3), 36'001}}))};
  for (const auto& path : paths) {
    name = path.filename().string() + ".stream";
    FileOptions paced = options({path});
    paced.speed = 20;
    {
      Engine engine({.dir = dir.path()});
      Stream& stream = engine.open(name);
      FileSource source(stream, paced);
      for (int polls = 0; polls < 1000; ++polls) source.poll();
      EXPECT_EQ(stream.last_sequence(), 2U);
      EXPECT_FALSE(source.done());
      EXPECT_GT(source.wakeup().within, 20min);
      EXPECT_LE(source.wakeup().within, 30min);
    }
    // A restart does not wait through what has been played.
    Engine engine({.dir = dir.path()});
    FileSource source(engine, name, {}, paced);
    for (int polls = 0; polls < 1000; ++polls) source.poll();
    EXPECT_TRUE(source.done());
    EXPECT_EQ(source.report().totals.messages, 1U);
  }
}

}  // namespace
}  // namespace fanwire::feed
