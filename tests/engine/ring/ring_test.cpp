// Both ends share one mapping here, so that ThreadSanitizer sees that they touch the same memory.
#include <gtest/gtest.h>

#include <thread>

#include "base/events.hpp"
#include "base/shared_pair.hpp"
#include "ring/consumer.hpp"
#include "ring/doorbell.hpp"
#include "ring/producer.hpp"

namespace fanwire::ring {
namespace {

class RingTest : public ::testing::Test {
 protected:
  // Just below the wrap of the cursors, which is also a wrap of the lap.
  static constexpr std::uint32_t start = 0U - 2 * capacity;

  RingTest() { shared.cursors->consumed = start; }

  void put(Sequence sequence) {
    producer.next().offsets[0] = static_cast<std::uint32_t>(sequence * 3);
    producer.commit(Kind::pointers, 1, 0, sequence);
  }
  void fill() {
    while (producer.has_room()) put(0);
  }

  base::Mapping memory = base::Mapping::anonymous(memory_bytes);
  Ring shared{memory, 5};
  Producer producer{shared, start};
  Consumer consumer{shared, start};
  base::Fd idle = base::make_eventfd();
};

TEST_F(RingTest, holds_exactly_its_capacity) {
  EXPECT_FALSE(consumer.has_news());
  fill();
  EXPECT_EQ(producer.written() - start, capacity);
  consumer.advance(consumer.entry().load_head());
  EXPECT_FALSE(producer.has_room());
  consumer.release(idle);
  EXPECT_EQ(producer.free_entries(), 1U);
}

TEST_F(RingTest, an_open_entry_is_read_as_it_grows_and_freed_once_closed) {
  for (const std::uint32_t count : {2U, 5U}) {
    producer.offer(count, 1, count);
    ASSERT_TRUE(consumer.has_news());
    consumer.advance(consumer.entry().load_head());
    EXPECT_EQ(consumer.taken(), count);
    EXPECT_FALSE(consumer.has_news());
  }
  EXPECT_EQ(consumer.read(), start);
  producer.commit(Kind::pointers, 5, 1, 5);
  ASSERT_TRUE(consumer.has_news());
  consumer.advance(consumer.entry().load_head());
  EXPECT_EQ(consumer.read(), start + 1);
  EXPECT_EQ(consumer.taken(), 0U);
}

TEST_F(RingTest, an_impossible_cursor_gives_no_room) {
  for (const std::uint32_t scribble : {start + 1, start - capacity - 1, 0x12345678U}) {
    shared.cursors->consumed = scribble;
    EXPECT_FALSE(producer.free_entries().has_value());
    EXPECT_FALSE(producer.has_room());
  }
}

TEST_F(RingTest, a_producer_with_room_does_not_park) {
  EXPECT_FALSE(producer.park());
  fill();
  EXPECT_TRUE(producer.park());
}

// Neither side has a timeout to fall back on, so a lost wake-up hangs the test.
TEST_F(RingTest, both_sides_park_and_nothing_is_lost_or_torn) {
  constexpr Sequence count = 300'000;
  base::ParkWord consumer_park;
  std::thread writer([&] {
    base::Epoll epoll;
    epoll.add(idle, base::Epoll::signals);
    for (Sequence sequence = 1; sequence <= count; ++sequence) {
      while (!producer.has_room()) {
        if (producer.park()) epoll.wait(-1);
      }
      put(sequence);
      consumer_park.fence_and_wake();
    }
  });
  std::size_t wrong = 0;
  for (Sequence sequence = 1; sequence <= count; ++sequence) {
    consumer_park.await([&] { return consumer.has_news(); });
    const Entry& entry = consumer.entry();
    if (entry.sequence != sequence || entry.offsets[0] != sequence * 3) ++wrong;
    consumer.advance(consumer.entry().load_head());
    consumer.release(idle);
    if (sequence % 5000 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  writer.join();
  EXPECT_EQ(wrong, 0U);
}

TEST(Doorbell, gives_each_notice_once_and_reports_being_lapped) {
  const auto bell = std::make_unique<Doorbell>();
  DoorbellRinger ringer(*bell);
  DoorbellListener listener(*bell);
  std::vector<std::pair<int, int>> heard;
  const auto listen = [&] {
    heard.clear();
    return listener.listen([&](int index, int written) { heard.emplace_back(index, written); });
  };
  ringer.ring(65'535, 0x10007);
  ringer.ring(0, 1);
  EXPECT_TRUE(listen());
  EXPECT_EQ(heard, (std::vector<std::pair<int, int>>{{65'535, 7}, {0, 1}}));

  for (std::uint32_t i = 0; i < Doorbell::capacity; ++i) ringer.ring(1, i);
  EXPECT_TRUE(listen());
  EXPECT_EQ(heard.size(), Doorbell::capacity);

  for (std::uint32_t i = 0; i <= Doorbell::capacity; ++i) ringer.ring(1, i);
  EXPECT_FALSE(listen());
  ringer.ring(9, 9);
  EXPECT_TRUE(listen());
  EXPECT_EQ(heard, (std::vector<std::pair<int, int>>{{9, 9}}));

  for (std::uint32_t i = 0; i < 5 * Doorbell::capacity / 2; ++i) ringer.ring(1, i);
  listener.skip();
  ringer.ring(8, 8);
  EXPECT_TRUE(listen());
  EXPECT_EQ(heard, (std::vector<std::pair<int, int>>{{8, 8}}));
}

TEST(SharedPair, is_never_read_half_written) {
  struct Twins {
    std::uint64_t first;
    std::uint64_t second;
  };
  constexpr std::uint64_t last = 500'000;
  base::SharedPair<Twins> pair;
  std::thread writer([&] {
    for (std::uint64_t i = 1; i <= last; ++i) pair.store({i, i});
  });
  std::size_t torn = 0;
  for (Twins seen{}; seen.first != last; seen = pair.load())
    torn += seen.first != seen.second ? 1 : 0;
  writer.join();
  EXPECT_EQ(torn, 0U);
}

}  // namespace
}  // namespace fanwire::ring
