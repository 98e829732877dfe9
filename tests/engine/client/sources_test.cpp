#include <random>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using Sources = EngineTest;
using Numbered = std::pair<std::string, std::uint64_t>;

TEST_F(Sources, each_message_has_its_feeds_number_in_order_and_at_random) {
  std::mt19937 random(1);
  std::vector<Numbered> expected{{}};
  const std::string payload(100, 'x');
  Stream* stream = &host({.segment_bytes = segment_bytes_min, .accept_publishers = true});
  SourceNumbers live(name, dir());
  const auto number_of = [](SourceNumbers& numbers, Sequence sequence) {
    const SourceNumber found = numbers.of(sequence);
    return Numbered{found.source, found.number};
  };
  for (const char* session : {"monday", "tuesday"}) {
    std::uint64_t number = 7;
    check(stream->batch().begin_source(session, number));
    Publisher publisher(name, {.dir = dir()});
    for (int i = 0; i < 60'000; ++i) {
      if (random() % 5'000 == 0) {
        check(stream->batch().gap(number, 3));
        number += 3;
      }
      if (random() % 9'000 == 0) {
        check(publisher.publish("A", "a publisher's"));
        eventually([&] { return stream->poll() == 1; });
        expected.emplace_back();
      }
      check(stream->publish("A", payload));
      expected.emplace_back(session, number++);
      ASSERT_EQ(number_of(live, stream->last_sequence()), expected.back());
    }
    stream = &host({.segment_bytes = segment_bytes_min, .accept_publishers = true});
  }
  close();
  SourceNumbers stored(name, dir());
  for (int i = 0; i < 2'000; ++i) {
    const Sequence sequence = random() % expected.size();
    ASSERT_EQ(number_of(stored, sequence), expected[sequence]) << sequence;
  }
  for (Sequence sequence = 1; sequence < expected.size(); ++sequence) {
    ASSERT_EQ(number_of(stored, sequence), expected[sequence]) << sequence;
  }
  int calls = 0;
  for (Sequence sequence = 1; sequence < expected.size(); ++calls) {
    const SourceNumber found = stored.of(sequence);
    for (std::uint64_t i = 0; i < found.run; ++i, ++sequence) {
      ASSERT_EQ(Numbered(found.source, found.source.empty() ? 0 : found.number + i),
                expected.at(sequence));
    }
  }
  EXPECT_LT(calls, 200);
  EXPECT_EQ(number_of(stored, expected.size()), Numbered{});
}

TEST_F(Sources, a_publishers_message_above_the_streams_limit_is_refused) {
  Stream& stream = host(
      {.segment_bytes = segment_bytes_min, .accept_publishers = true, .publisher_payload_max = 3});
  Publisher publisher(name, {.dir = dir()});
  EXPECT_EQ(publisher.payload_max(), 3U);
  EXPECT_EQ(publisher.publish("A", "four"), Status::payload_too_large);
  check(publisher.publish("A", "two"));
  eventually([&] { return stream.poll() == 1; });
  EXPECT_EQ(history(), Lines{"1 A two"});
}

}  // namespace
}  // namespace fanwire::testing
