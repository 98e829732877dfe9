#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>

#include "engine/fixture.hpp"
#include "journal/segment.hpp"

namespace fanwire::testing {
namespace {

class Journal : public EngineTest {
 protected:
  /// 64-byte records, so this many fill a small segment and a bit.
  static constexpr std::size_t per_segment = segment_bytes_min / 64;

  [[nodiscard]] std::filesystem::path segment(journal::SegmentNumber number) const {
    return file(journal::Directory::segment_name(number));
  }
  static std::string read_file(const std::filesystem::path& path) {
    return base::Fd::or_throw(open(path.c_str(), O_RDONLY), "a file").read_all();
  }
  static void overwrite(const std::filesystem::path& path, std::size_t offset,
                        std::string_view text) {
    base::Fd::or_throw(open(path.c_str(), O_WRONLY), "a file").write_at(offset, as_bytes(text), "");
  }
  void damage_payload(std::string_view payload) const {
    overwrite(segment(1), read_file(segment(1)).find(payload), "?");
  }
  static void publish_words(Stream& stream) {
    for (const char* word : {"first", "second", "third"}) check(stream.publish("A", word));
  }
};

std::uint32_t bitwise_crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0x82f63b78 : 0);
  }
  return ~crc;
}

// Journals must stay readable for ever, so the bytes are held against docs/journal.md.
TEST_F(Journal, the_stored_bytes_are_as_documented) {
  ASSERT_EQ(bitwise_crc32c("123456789"), 0xe3069283);
  Stream& stream = host();
  const std::string large(1001, 'L');
  check(stream.batch(0x0102).publish("KEY", "abc"));
  check(stream.batch(0x0103).publish("KEY", large));
  close();

  using namespace std::string_literals;
  const std::string stored = read_file(segment(1));
  EXPECT_EQ(stored.substr(0, 16), "FANWIRE\n\1\0\0\0\1\0\0\0"s);
  EXPECT_EQ(stored.substr(24, 16), "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"s);
  const auto word = [&](std::size_t offset) {
    std::uint32_t value = 0;
    std::memcpy(&value, &stored[offset], 4);
    return value;
  };
  EXPECT_EQ(word(48), bitwise_crc32c(stored.substr(0, 48)));
  std::vector<std::array<std::uint32_t, 4>> records;
  for (std::size_t at = 128; word(at) != 0;) {
    const std::size_t padded = ((word(at) & 0x1fffff) + 7) / 8 * 8;
    EXPECT_EQ(word(at + 12), bitwise_crc32c(stored.substr(at + 16, 8) + stored.substr(at, 12) +
                                            stored.substr(at + 24, padded)));
    records.push_back({word(at), word(at + 4), word(at + 8), word(at + 16)});
    at += 24 + padded + std::size_t{word(at) >> 21 & 7} * 8;
  }
  EXPECT_EQ(records, (std::vector<std::array<std::uint32_t, 4>>{{0x84800008, 8, 0, 0x0102},
                                                                {0x82800003, 1, 0, 0x0102},
                                                                {0x80000003, 1, 0, 0x0102},
                                                                {0x800003e9, 1, 1, 0x0103},
                                                                {0x81000000, 0, 2, 0x0103}}));
}

TEST_F(Journal, the_stored_checkpoint_and_cursor_are_as_documented) {
  publish_words(host());
  subscribe({.from = Position::sequence(2), .cursor = "c"}).commit(2);
  close();
  const auto words = [](const std::string& stored, std::size_t offset, std::size_t count) {
    std::vector<std::uint64_t> values(count);
    std::memcpy(values.data(), &stored.at(offset), 8 * count);
    return values;
  };
  using Words = std::vector<std::uint64_t>;
  const std::uint64_t id = words(read_file(file("stream")), 16, 1)[0];

  const std::string cursor = read_file(file("cursors/c"));
  const std::uint64_t opening = std::uint64_t{1} << 32 | bitwise_crc32c(cursor.substr(516, 60));
  EXPECT_EQ(words(cursor, 512, 8), (Words{opening, 2, id, id, 0, 3, 0, 0}));

  // An unnumbered source, the first epoch and the end mark.
  const std::string checkpoint = read_file(file("checkpoint"));
  ASSERT_EQ(checkpoint.size(), 32U + 40 + 40);
  EXPECT_EQ(words(checkpoint, 32, 1), Words{0x86000010});
  EXPECT_EQ(words(checkpoint, 32 + 24, 2), (Words{id, 1}));
  EXPECT_EQ(words(checkpoint, 72, 1), Words{0x2'81000010});
  EXPECT_EQ(words(checkpoint, 72 + 24, 2), (Words{0x1'00000000 + 128 + 2 * 64 + 3 * 32, 4}));
}

TEST_F(Journal, reopening_keeps_sequences_keys_sources_and_notes) {
  {
    Batch batch = host().batch();
    check(batch.begin_source("monday", 100));
    check(batch.publish("A", "a"));
    check(batch.gap(101, 5));
    check(batch.publish("B", "b"));
    check(batch.note("kept", "1"));
    check(batch.note("erased", "2"));
    check(batch.note("erased", ""));
  }
  for (const bool with_checkpoint : {true, false}) {
    close();
    if (!with_checkpoint) std::filesystem::remove(file("checkpoint"));
    Stream& stream = host();
    EXPECT_EQ(stream.recovered().sources, (decltype(Recovered::sources){{"monday", 107}}));
    EXPECT_EQ(stream.recovered().notes, (decltype(Recovered::notes){{"kept", "1"}}));
    EXPECT_EQ(stream.key("B"), KeyId{2});
    check(stream.publish("A", "not monday's"));
  }
  EXPECT_EQ(history(),
            (Lines{"1 A a", "gap 2 feed 101+5", "2 B b", "3 A not monday's", "4 A not monday's"}));
}

TEST_F(Journal, lost_key_names_are_rebuilt_from_the_records) {
  publish_words(host());
  close();
  std::filesystem::remove(file("keys"));
  EXPECT_EQ(history().back(), "3 A third");
}

TEST_F(Journal, any_start_is_found_across_segments_with_or_without_an_engine) {
  constexpr Sequence last = 3 * per_segment + 10;
  publish_numbered(host(), last, 100);
  for (int engines = 1; engines >= 0; --engines) {
    const Range range = read_range(name, dir());
    EXPECT_EQ(std::pair(range.first_seq, range.last_seq), std::pair(Sequence{1}, last));
    EXPECT_EQ(range.bytes, (last + 3) * 64);
    for (Sequence from = per_segment - 9; from < per_segment; ++from) {
      Subscriber subscriber = subscribe({.from = Position::sequence(from)});
      Tally(from).read_through(subscriber, last);
    }
    close();
  }
}

TEST_F(Journal, a_closed_stream_of_ten_messages_takes_little_disk) {
  publish_numbered(host({}), 10);
  close();
  std::size_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(file(""))) {
    struct stat status {};
    ::stat(entry.path().c_str(), &status);
    bytes += static_cast<std::size_t>(status.st_blocks) * 512;
  }
  EXPECT_LT(bytes, 1U << 20);
  EXPECT_EQ(std::filesystem::status(file("")).permissions(), std::filesystem::perms::owner_all);
}

TEST_F(Journal, the_next_segment_is_reserved_before_the_writer_needs_it) {
  const auto reserved = [&](journal::SegmentNumber number) {
    struct stat status {};
    return ::stat(segment(number).c_str(), &status) == 0 &&
           static_cast<std::size_t>(status.st_blocks) * 512 >= segment_bytes_min;
  };
  Stream& stream = host();
  eventually([&] { return reserved(2); });
  EXPECT_FALSE(reserved(3));
  publish_numbered(stream, per_segment, 100);
  eventually([&] { return reserved(3); });
  close();
  EXPECT_FALSE(std::filesystem::exists(segment(3)));
}

TEST_F(Journal, the_durable_sequence_reaches_the_last_message) {
  publish_words(host());
  eventually([&] { return stat().durable_seq == 3; });
}

TEST_F(Journal, damage_is_a_gap_and_never_a_wrong_payload) {
  publish_words(host());
  close();
  damage_payload("second");
  const Lines expected{"1 A first", "gap 3 damaged 2+1", "3 A third"};
  EXPECT_EQ(history(), expected);
  host();
  EXPECT_EQ(history({.keys = {"A"}}), expected);
}

TEST_F(Journal, a_missing_or_short_segment_is_a_gap) {
  publish_numbered(host(), 3 * per_segment, 100);
  close();
  std::filesystem::resize_file(segment(1), 4096);
  std::filesystem::remove(segment(3));
  std::uint64_t accounted = 0;
  Lines gaps;
  subscribe({.from = Position::earliest(), .until = Position::now()})
      .run([&](const Message&) { ++accounted; },
           [&](const Event& event) {
             accounted += event.gap.count;
             if (event.kind == Event::Kind::gap) gaps.push_back(line_of(event));
           });
  EXPECT_EQ(accounted, 3 * per_segment);
  ASSERT_EQ(gaps.size(), 2U);
  EXPECT_TRUE(contains(gaps[0], "damaged 60+"));
  EXPECT_TRUE(contains(gaps[1], "removed"));
}

TEST_F(Journal, a_last_segment_that_is_cut_short_is_a_gap_and_the_stream_goes_on) {
  publish_numbered(host(), 1000);
  close();
  std::filesystem::resize_file(segment(1), 4096);
  for (int starts = 0; starts < 3; ++starts) {
    EXPECT_EQ(history({}, Position::sequence(60)).at(0), "gap 1001 damaged 60+941");
    Stream& stream = host();
    if (starts != 0) check(stream.publish("A", "after"));
    close();
  }
  EXPECT_EQ(history().back(), "1002 A after");
  EXPECT_TRUE(contains(logged(), "is damaged or missing"));
}

TEST_F(Journal, retention_comes_before_any_new_segment_at_a_start) {
  publish_numbered(host(), 4 * per_segment, 100);
  close();
  std::filesystem::create_directory(file("segment.new"));  // No segment can be made.
  EXPECT_TRUE(
      contains(error_of([&] { host({.retain = {.bytes = segment_bytes_min}}); }), "segment.new"));
  EXPECT_LE(read_range(name, dir()).bytes, segment_bytes_min);
}

TEST_F(Journal, a_torn_tail_is_set_aside_and_reported) {
  host();
  close();
  const std::string early_checkpoint = read_file(file("checkpoint"));
  publish_words(host());
  close();
  std::ofstream(file("checkpoint"), std::ios::binary) << early_checkpoint;
  overwrite(segment(2), read_file(segment(2)).find("second"), "?");

  check(host().publish("A", "after"));
  EXPECT_TRUE(contains(logged(), "torn after sequence 1"));
  EXPECT_EQ(history(), (Lines{"1 A first", "2 A after"}));
  std::string aside;
  for (const auto& entry : std::filesystem::directory_iterator(file(""))) {
    if (entry.path().extension() == ".cut") aside += read_file(entry.path());
  }
  EXPECT_TRUE(contains(aside, "third"));
}

TEST_F(Journal, damage_with_no_checkpoint_is_refused_and_not_cut) {
  publish_words(host());
  close();
  std::filesystem::remove(file("checkpoint"));
  damage_payload("second");
  EXPECT_TRUE(contains(error_of([&] { host(); }), "damaged after sequence 1"));
  EXPECT_TRUE(contains(read_file(segment(1)), "third"));
}

TEST_F(Journal, a_rebuild_that_ends_too_soon_is_refused) {
  for (int segments = 0; segments < 2; ++segments) publish_words(host());
  close();
  std::filesystem::resize_file(segment(2), 10);
  std::filesystem::rename(file("checkpoint"), file("kept"));
  EXPECT_TRUE(contains(error_of([&] { host(); }), "damaged after sequence 3"));
  std::filesystem::rename(file("kept"), file("checkpoint"));
  std::filesystem::remove(segment(2));
  std::filesystem::remove(file("keys"));
  EXPECT_TRUE(contains(error_of([&] { host(); }), "damaged after sequence 3"));
}

TEST_F(Journal, a_page_that_never_reached_the_disk_is_a_torn_tail_too) {
  host();
  close();
  const std::string early_checkpoint = read_file(file("checkpoint"));
  publish_numbered(host(), 1000);
  close();
  overwrite(segment(2), 8192, std::string(4096, '\0'));
  std::filesystem::remove(file("checkpoint"));
  EXPECT_TRUE(contains(error_of([&] { host(); }), "damaged after sequence 123"));
  std::ofstream(file("checkpoint"), std::ios::binary) << early_checkpoint;
  EXPECT_EQ(host().last_sequence(), 123U);
  EXPECT_TRUE(contains(logged(), "torn after sequence 123"));
}

TEST_F(Journal, a_damaged_segment_header_is_a_gap_at_either_end) {
  for (int segments = 0; segments < 3; ++segments) publish_words(host());
  close();
  overwrite(segment(1), 24, "?");
  overwrite(segment(3), 0, "?");
  const Lines expected{"gap 4 damaged 1+3", "4 A first", "5 A second", "6 A third",
                       "gap 10 damaged 7+3"};
  EXPECT_EQ(history(), expected);
  EXPECT_EQ(read_range(name, dir()).last_seq, 9U);
  host({.segment_bytes = segment_bytes_min, .retain = {.bytes = segment_bytes_max}});
  EXPECT_TRUE(contains(logged(), "is damaged or missing"));
  close();
  EXPECT_EQ(history({}, Position::sequence(4)), Lines(expected.begin() + 1, expected.end()));
}

TEST_F(Journal, keys_that_are_lost_for_good_are_refused_and_never_misnamed) {
  publish_numbered(host(), 2 * per_segment, 100);
  close();
  std::filesystem::remove(segment(1));
  std::filesystem::remove(file("keys"));
  EXPECT_TRUE(contains(error_of([&] { host(); }), "'keys' is damaged or missing"));
}

TEST_F(Journal, a_segment_deleted_under_the_engine_fails_its_reader) {
  Stream& stream = host();
  publish_words(stream);
  std::filesystem::remove(segment(1));
  Subscriber subscriber = subscribe({.from = Position::sequence(1)});
  EXPECT_TRUE(contains(take(subscriber, 9).back(), "removed or damaged under the running engine"));
}

TEST_F(Journal, what_a_later_engine_removed_unseen_is_neither_damage_nor_a_failure) {
  publish_words(host());
  close();
  Subscriber of_files = subscribe({.from = Position::sequence(1)});
  publish_words(host());
  close();
  host({.segment_bytes = segment_bytes_min, .retain = {.count = 1}});
  close();
  Lines lines = take(of_files, 2);
  EXPECT_EQ(lines.back(), "gap 4 removed 1+3");
}

TEST_F(Journal, a_quiet_key_gets_no_gap_for_what_retention_removed_of_others) {
  constexpr Sequence last = 6 * per_segment;
  Stream& stream =
      host({.segment_bytes = segment_bytes_min, .retain = {.bytes = segment_bytes_min}});
  Subscriber silent = subscribe_live({.keys = {"silent"}});
  Subscriber late = subscribe_live({.keys = {"late"}});
  publish_numbered(stream, last, 100);
  check(stream.publish("late", "."));
  close();
  ASSERT_GT(read_range(name, dir()).first_seq, 1U);
  const std::string lost = "engine_lost " + std::to_string(last + 2);
  EXPECT_EQ(take(silent, 1), Lines{lost});
  EXPECT_EQ(take(late, 2), (Lines{std::to_string(last + 1) + " late .", lost}));
}

TEST_F(Journal, an_unknown_format_version_is_refused) {
  publish_words(host());
  close();
  overwrite(file("stream"), 8, "\x63");
  EXPECT_TRUE(contains(error_of([&] { host(); }), "format version 99"));
  EXPECT_TRUE(contains(error_of([&] { static_cast<void>(subscribe()); }), "format version 99"));
}

TEST_F(Journal, segments_of_another_version_are_refused_and_one_flipped_bit_is_damage) {
  for (int segments = 0; segments < 2; ++segments) publish_words(host());
  close();
  overwrite(segment(1), 8, "\3");
  EXPECT_EQ(history().front(), "gap 4 damaged 1+3");
  overwrite(segment(2), 8, "\3");
  EXPECT_TRUE(contains(error_of([&] { host(); }), "format version 3"));
  EXPECT_TRUE(contains(error_of([&] { static_cast<void>(history()); }), "format version 3"));
}

TEST_F(Journal, a_prepared_segment_alone_is_not_taken_for_the_oldest) {
  host();
  const std::string young_checkpoint = read_file(file("checkpoint"));
  close();
  std::filesystem::rename(segment(1), segment(2));
  std::ofstream(file("checkpoint"), std::ios::binary) << young_checkpoint;
  publish_numbered(host(), 2 * per_segment, 100);
  close();
  EXPECT_EQ(history().size(), 2 * per_segment);
}

TEST_F(Journal, a_reader_that_retention_overtakes_gets_the_exact_gap) {
  constexpr Sequence last = 12 * per_segment;
  Stream& stream =
      host({.segment_bytes = segment_bytes_min, .retain = {.bytes = 2 * segment_bytes_min}});
  std::array readers{subscribe_live({.until = Position::sequence(last)}),
                     subscribe_live({.keys = {"odd", "even"}, .until = Position::sequence(last)})};
  publish_numbered(stream, last, 100);
  eventually([&] { return stat().durable_seq == last; });
  eventually([&] { return read_range(name, dir()).bytes <= 2 * segment_bytes_min; });
  for (Subscriber& reader : readers) {
    Sequence next = 1;
    std::uint64_t removed = 0;
    reader.run([&](const Message& message) { ASSERT_EQ(message.sequence, next++); },
               [&](const Event& event) {
                 if (event.kind != Event::Kind::gap) return;
                 ASSERT_EQ(event.gap.first, next);
                 next += event.gap.count;
                 removed += event.gap.count;
               });
    EXPECT_EQ(next, last + 1);
    EXPECT_GT(removed, 0U);
  }
  EXPECT_EQ(host().key("odd"), KeyId{2});
}

TEST_F(Journal, keys_keep_their_ids_as_the_dictionary_grows) {
  constexpr std::uint32_t count = 100'000;
  for (int opening = 0; opening < 2; ++opening) {
    Stream& stream = host();
    for (std::uint32_t i = 1; i <= count; ++i) ASSERT_EQ(stream.key(std::to_string(i)), KeyId{i});
    EXPECT_EQ(stat().keys, count);
  }
}

}  // namespace
}  // namespace fanwire::testing
