#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <fstream>

#include "engine/fixture.hpp"
#include "journal/contents.hpp"
#include "journal/indexer.hpp"

namespace fanwire::testing {
namespace {

class Index : public EngineTest {
 protected:
  static constexpr StreamOptions medium{.segment_bytes = 16 << 20};
  static constexpr Sequence count = 600'000;

  /// Three segments, in which the key "rare" has every 100,000th message.
  void fill(const StreamOptions& options = medium) {
    Batch batch = host(options).batch();
    for (Sequence sequence = 1; sequence <= count; ++sequence) {
      check(batch.publish(sequence % 100'000 == 0 ? "rare" : "busy", std::string_view(padding)));
      if (sequence % 100 == 0) batch.commit();
    }
  }
  [[nodiscard]] std::size_t rare_lines() const { return history({.keys = {"rare"}}).size(); }
  [[nodiscard]] std::string content(const char* file_name) const {
    const base::Fd opened(open(file(file_name).c_str(), O_RDONLY));
    return opened ? opened.read_all() : "";
  }
  [[nodiscard]] std::uint64_t bytes_of_indexes() const {
    std::uint64_t bytes = 0;
    for (const auto& entry : std::filesystem::directory_iterator(file(""))) {
      bytes += entry.path().extension() == ".index" ? entry.file_size() : 0;
    }
    return bytes;
  }
  void damage(const char* file_name, std::size_t offset) const {
    std::fstream(file(file_name)).seekp(static_cast<std::streamoff>(offset)).write("????", 4);
  }

  const std::string padding = std::string(40, '.');
};

TEST_F(Index, a_key_is_replayed_without_the_records_of_others) {
  fill();
  close();
  EXPECT_EQ(check_indexes(name, dir()).sound, 3U);
  host(medium);
  damage("0000000001.segment", 1 << 20);
  for (int engines = 1; engines >= 0; --engines) {
    EXPECT_EQ(rare_lines(), 6U);
    close();
  }
  // An index that is built after the damage cannot tell whose it is.
  std::filesystem::remove(file("0000000001.index"));
  for (int rebuilt = 1; rebuilt >= 0; --rebuilt) {
    EXPECT_EQ(history({.keys = {"rare"}}).front(), "gap 16382 damaged 16381+1");
    EXPECT_EQ(check_indexes(name, dir()).rebuilt, rebuilt);
  }
}

TEST_F(Index, a_cursor_within_damage_is_told_of_the_rest_of_it) {
  fill({});
  {
    Subscriber subscriber = subscribe({.keys = {"busy"},
                                       .from = Position::sequence(49'000),
                                       .until = Position::sequence(50'000),
                                       .cursor = "c"});
    take(subscriber, SIZE_MAX);
    subscriber.commit();
  }
  close();
  // Longer than a block, and from before the cursor.
  const std::string zeros(18 << 20, '\0');
  base::Fd(open(file("0000000001.segment").c_str(), O_WRONLY))
      .write_at(2 << 20, as_bytes(zeros), "");
  std::filesystem::remove(file("0000000001.index"));
  const Lines scanned = history({.keys = {"rare"}, .cursor = "c"});
  EXPECT_TRUE(contains(scanned.front(), "damaged 50001+"));
  EXPECT_EQ(check_indexes(name, dir()).rebuilt, 1U);
  EXPECT_EQ(history({.keys = {"rare"}, .cursor = "c"}), scanned);
}

TEST_F(Index, the_segment_being_written_has_one_too) {
  fill({});
  eventually([&] { return bytes_of_indexes() > count * 3 * 9 / 10; });
  damage("0000000001.segment", 1 << 20);
  EXPECT_EQ(rare_lines(), 6U);
}

TEST_F(Index, a_thread_that_must_not_wait_for_the_disk_asks_another_to_build_it) {
  check(host().publish("A", "a"));
  close();
  const auto directory = journal::Directory::host(dir(), name);
  journal::SegmentCache segments(directory);
  journal::Progress progress;
  journal::Contents(segments).report(progress);
  const base::Placement anywhere;
  journal::Indexer indexer(segments, progress, anywhere, log_to_standard_error);
  const journal::Place place = progress.tail.load().place;
  for (int scans = 0; scans < 4; ++scans) {
    EXPECT_EQ(indexer.take_demand(), std::nullopt);
    EXPECT_FALSE(indexer.catch_up_if_shared(place, base::Disk::avoid));
  }
  EXPECT_EQ(indexer.take_demand(), place);
  EXPECT_EQ(indexer.take_demand(), std::nullopt);
}

TEST_F(Index, a_snapshot_of_a_long_stretch_without_one_has_each_keys_last_message) {
  constexpr Sequence keys = 40'000;
  {
    Batch batch = host({}).batch();
    for (Sequence i = 0; i < 5 * keys; ++i) check(batch.publish(std::to_string(i % keys), ""));
    check(batch.publish("7", ""));
  }
  close();
  std::filesystem::remove(file("0000000001.index"));
  Lines expected;
  for (Sequence key = 0; key < keys; ++key) {
    if (key != 7) expected.push_back(fmt::format("{} {} ", 4 * keys + key + 1, key));
  }
  expected.push_back(fmt::format("{} 7 ", 5 * keys + 1));
  EXPECT_EQ(history({}, Position::snapshot()), expected);
}

TEST_F(Index, an_engine_rebuilds_one_that_is_missing_short_or_damaged) {
  fill();
  close();
  const char* const index = "0000000001.index";
  const auto is_whole = [&] {
    return std::filesystem::exists(file(index)) && content(index).size() > 700'000;
  };
  std::filesystem::remove(file(index));
  host(medium);
  eventually(is_whole);
  const std::string sound = content(index);
  const std::array<std::function<void()>, 4> mishaps{
      [&] { std::filesystem::remove(file(index)); },
      [&] { std::filesystem::resize_file(file(index), sound.size() / 3); },
      [&] { damage(index, 20); },
      [&] { damage(index, sound.size() - 4); },  // The rare key's postings.
  };
  for (const auto& mishap : mishaps) {
    mishap();
    EXPECT_EQ(rare_lines(), 6U);
    eventually([&] { return content(index) == sound; });
  }
}

TEST_F(Index, it_stays_below_15_percent_with_empty_messages_and_many_keys) {
  Stream& stream = host();
  std::vector<KeyId> keys;
  keys.reserve(100'000);
  for (int key = 0; key < 100'000; ++key) keys.push_back(stream.key(std::to_string(key)));
  close();
  const std::uint64_t before = bytes_of_indexes();
  {
    Batch batch = host(small).batch();
    for (std::size_t i = 0; i < 1'000'000; ++i) check(batch.publish(keys[i * 7 % keys.size()], ""));
  }
  close();
  EXPECT_GT(bytes_of_indexes() - before, 3'000'000U * 99 / 100);
  EXPECT_LE(bytes_of_indexes() - before, 24'000'000U * 15 / 100);
}

TEST_F(Index, a_cold_journal_gives_the_same_and_a_rare_key_reads_little_of_it) {
  fill();
  close();
  const auto drop_cache = [&] {
    for (const auto& entry : std::filesystem::directory_iterator(file(""))) {
      const base::Fd opened(open(entry.path().c_str(), O_RDONLY));
      fdatasync(opened.get());
      posix_fadvise(opened.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
  };
  const base::Mapping second(base::Fd(open(file("0000000002.segment").c_str(), O_RDONLY)),
                             medium.segment_bytes, base::Access::read);
  const auto pages_in_memory = [&] {
    std::vector<unsigned char> pages(second.size() / base::page_bytes);
    mincore(second.data(), second.size(), pages.data());
    return std::count_if(pages.begin(), pages.end(), [](unsigned char page) { return page % 2; });
  };
  for (int engines = 0; engines <= 1; ++engines) {
    if (engines == 1) host(medium);
    drop_cache();
    if (pages_in_memory() != 0) GTEST_SKIP() << "this file system keeps its pages in memory";
    EXPECT_EQ(rare_lines(), 6U);
    EXPECT_LT(pages_in_memory(), 64);
    EXPECT_EQ(history({.keys = {"busy"}}).size(), count - 6);
  }
}

TEST_F(Index, damage_that_could_hide_a_gap_is_told_though_no_message_is_missing) {
  {
    Batch batch = host().batch();
    check(batch.publish("A", "before"));
    check(batch.gap(0x4141414141414141, 1));
    check(batch.publish("A", "after"));
  }
  close();
  damage("0000000001.segment", content("0000000001.segment").find("AAAAAAAA"));
  EXPECT_EQ(history(), (Lines{"1 A before", "gap 2 damaged 2+0", "2 A after"}));
}

TEST_F(Index, a_snapshot_never_passes_an_older_message_off_for_a_damaged_one) {
  fill();
  check(host(medium).publish("other", "last"));
  close();
  const std::string last = content("0000000003.segment");
  damage("0000000003.segment", last.rfind(padding));
  const Lines lines = history({.keys = {"rare"}}, Position::snapshot());
  EXPECT_EQ(lines.back(), fmt::format("gap {} damaged {}+1", count + 1, count));
}

}  // namespace
}  // namespace fanwire::testing
