#include "fanwire/journal_reader.hpp"

#include <fstream>
#include <random>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

class JournalReaderTest : public EngineTest {
 protected:
  /// What a numbered message says that its sequence is, or 0 if it cannot be read.
  static Sequence number_at(JournalReader& reader, Sequence sequence) {
    const std::optional<Message> message = reader.read(sequence);
    if (!message) return 0;
    EXPECT_EQ(message->sequence, sequence);
    EXPECT_EQ(message->key(), sequence % 2 != 0 ? "odd" : "even");
    Sequence number = 0;
    std::memcpy(&number, message->payload.data(), sizeof(number));
    return number;
  }
};

TEST_F(JournalReaderTest, reads_in_any_order_across_segments_and_engines_as_the_stream_grows) {
  publish_numbered(host(), 70'000, 100);
  host();
  Stream& stream = host();
  JournalReader reader(stream);
  std::mt19937_64 random(1);
  for (int round = 0; round < 8; ++round) {
    publish_numbered(stream, 20'000, 7);
    check(stream.batch().note("round", std::to_string(round)));
    if (round >= 4) reader.note_end();
    const Sequence last = stream.last_sequence();
    for (int i = 0; i < 100; ++i) {
      const Sequence reach = i % 10 == 0 ? last : 30'000;
      Sequence sequence = last - random() % reach;
      for (int step = 0; step < 4 && sequence <= last; ++step, sequence += random() % 50)
        ASSERT_EQ(number_at(reader, sequence), sequence);
      if (i % 7 == 0) reader.rest();
    }
    EXPECT_EQ(number_at(reader, last), last);
    EXPECT_FALSE(reader.read(last + 1));
  }
  EXPECT_FALSE(reader.read(0));
  for (Sequence sequence = 1; sequence <= 140'000; ++sequence)
    ASSERT_EQ(number_at(reader, sequence), sequence);
}

TEST_F(JournalReaderTest, gives_the_control_records_before_a_message_even_from_an_earlier_segment) {
  {
    Batch batch = host().batch();
    check(batch.publish("k", "one"));
    check(batch.begin_source("feed", 10));
    check(batch.gap(10, 5));
  }
  Stream& stream = host();
  JournalReader reader(stream);
  EXPECT_EQ(reader.controls_before(2).size(), 2U);
  check(stream.batch().note("symbol", "AAPL"));
  check(stream.publish("k", "two"));
  ASSERT_TRUE(reader.read(2));

  using Kind = StoredControl::Kind;
  const std::span<const StoredControl> found = reader.controls_before(2);
  ASSERT_EQ(found.size(), 4U);
  EXPECT_TRUE(found[0].kind == Kind::source && found[0].name == "feed" && found[0].number == 10);
  EXPECT_TRUE(found[1].kind == Kind::gap && found[1].number == 10 && found[1].count == 5);
  EXPECT_TRUE(found[2].kind == Kind::source && found[2].name.empty());
  EXPECT_TRUE(found[3].kind == Kind::note && found[3].value == "AAPL");
  EXPECT_TRUE(reader.controls_before(3).empty());
}

TEST_F(JournalReaderTest, gives_nothing_for_a_damaged_message_and_reads_its_neighbours) {
  publish_numbered(host(), 1000);
  close();
  {
    std::fstream segment(file("0000000001.segment"), std::ios::in | std::ios::out);
    segment.seekp(64 * 500);
    segment << std::string(64 * 3, '\xff');
  }
  JournalReader reader(host());
  int unreadable = 0;
  for (Sequence sequence = 1000; sequence >= 1; --sequence) {
    const Sequence number = number_at(reader, sequence);
    unreadable += number == 0 ? 1 : 0;
    ASSERT_TRUE(number == 0 || number == sequence);
  }
  EXPECT_EQ(unreadable, 3);
}

TEST_F(JournalReaderTest, gives_nothing_that_retention_has_removed) {
  StreamOptions options = small;
  options.retain.count = 1000;
  Stream& stream = host(options);
  JournalReader reader(stream);
  publish_numbered(stream, 1000);
  EXPECT_EQ(number_at(reader, 900), 900U);
  publish_numbered(stream, 150'000, 100);
  check(stream.flush());
  eventually([&] { return reader.first_sequence() > 100'000; });
  const Sequence first = reader.first_sequence();
  EXPECT_FALSE(reader.read(901));
  EXPECT_FALSE(reader.read(first - 1));
  EXPECT_EQ(number_at(reader, first), first);
  EXPECT_EQ(number_at(reader, 151'000), 151'000U);
}

}  // namespace
}  // namespace fanwire::testing
