// Real rounds through a ring whose sender misbehaves.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <set>

#include "harness/history.hpp"
#include "harness/resident.hpp"
#include "systems/bare_ring.hpp"

namespace fanwire::bench {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

enum class Fault : std::uint8_t { none, loss, duplicate, late_duplicate, swap, payload };

constexpr Plan rate{.messages = 4096};
constexpr Plan latency{.messages = 256, .period_ns = 10'000};

template <Fault Kind>
struct Faulty : BareRing {
  explicit Faulty(const Scene& scene) : BareRing(scene), messages(scene.plan.messages) {}

  class Sender : public BareRing::Sender {
   public:
    explicit Sender(const Faulty& system)
        : BareRing::Sender(system),
          victim_(Kind == Fault::late_duplicate ? system.messages - 1 : 100) {}

    template <std::size_t Size>
    void send(Stamp stamp) {
      const auto pass = [this](Stamp passed) { BareRing::Sender::send<Size>(passed); };
      if (stamp.index() != victim_ || Kind == Fault::none) {
        pass(stamp);
        if (Kind == Fault::swap && stamp.index() == victim_ + 1) pass(held_);
      } else if (Kind == Fault::duplicate || Kind == Fault::late_duplicate) {
        pass(stamp);
        pass(stamp);
      } else if (Kind == Fault::payload) {
        pass({stamp.word ^ std::uint64_t{1} << 40});
      } else {
        held_ = stamp;
      }
    }

   private:
    std::uint32_t victim_;
    Stamp held_{};
  };

  std::uint32_t messages;
};

template <Fault Kind>
void expect_caught(const Plan& plan, const char* text) {
  EXPECT_THAT([&] { one_way<Faulty<Kind>>(plan); }, ThrowsMessage<Error>(HasSubstr(text)));
}

TEST(BenchChecker, passes_a_faithful_system) {
  EXPECT_GT(one_way<Faulty<Fault::none>>(rate).at("per_second"), 0);
  const Figures figures = one_way<Faulty<Fault::none>>(latency);
  EXPECT_GT(figures.at("p50_ns"), 0);
  EXPECT_GE(figures.at("p99_ns"), figures.at("p50_ns"));
}

TEST(BenchChecker, catches_a_loss) {
  expect_caught<Fault::loss>(rate, "lost: 4095 deliveries instead of 4096");
}

TEST(BenchChecker, catches_a_duplicate) {
  expect_caught<Fault::duplicate>(rate, "duplicated: 4097 deliveries instead of 4096");
  expect_caught<Fault::late_duplicate>(latency, "duplicated: 257 deliveries instead of 256");
}

TEST(BenchChecker, catches_a_wrong_order) { expect_caught<Fault::swap>(rate, "wrong order"); }

TEST(BenchChecker, catches_a_wrong_payload) {
  expect_caught<Fault::payload>(rate, "subscriber 0 got wrong messages");
  expect_caught<Fault::payload>(latency, "subscriber 0 got wrong messages");
}

TEST(BenchChecker, notices_any_bit_at_either_end_of_a_payload) {
  const Stamp stamp{0x1234'0000'0007};
  Digests expected(2);
  expected.add(1, stamp);
  for (std::size_t bit = 0; bit < small_payload_bytes * 8; ++bit) {
    if (bit >= 64 && bit < (small_payload_bytes - 8) * 8) continue;
    std::array<std::byte, small_payload_bytes> payload{};
    stamp.write<small_payload_bytes>(payload.data());
    payload[bit / 8] ^= std::byte{1} << bit % 8;
    Digests digests(2);
    digests.handler()(1, payload);
    EXPECT_THAT([&] { digests.require_equal(expected); },
                ThrowsMessage<Error>(HasSubstr("subscriber 1")));
  }
}

TEST(BenchWorkload, keys_follow_zipfs_law_and_timers_are_among_those_that_match) {
  const Workload workload({64, true}, Script::period, true);
  std::vector<double> counts(key_count);
  std::set<std::uint64_t> timers;
  for (std::uint32_t index = 0; index < workload.messages(); ++index) {
    const Stamp stamp = workload.stamp(index);
    ++counts[stamp.key()];
    const auto matching = workload.subscribers_of(stamp.key());
    if (matching.empty()) continue;
    ASSERT_EQ(std::ranges::count(matching, stamp.timer()), 1);
    timers.insert(stamp.timer());
  }
  EXPECT_NEAR(counts[0] / counts[1], 2, 0.1);
  EXPECT_NEAR(counts[0] / counts[9], 10, 1);
  EXPECT_EQ(timers.size(), 64U);
  EXPECT_EQ(workload.keys_of(63).size(), 82U);
}

TEST(BenchRound, a_hung_part_is_named_and_ended_and_leaves_no_files) {
  const Shared<std::atomic<pid_t>> pid;
  std::filesystem::path dir;
  {
    Round round(std::chrono::seconds(1));
    dir = round.dir();
    round.start("sleeper", [&]() -> Figures {
      *pid = getpid();
      pause();
      return {};
    });
    EXPECT_THAT([&] { static_cast<void>(round.finish()); },
                ThrowsMessage<Error>(HasSubstr("hung for 1 s: sleeper")));
  }
  EXPECT_NE(kill(*pid, 0), 0);
  EXPECT_FALSE(std::filesystem::exists(dir));
}

TEST(BenchRound, a_killed_part_fails_the_round) {
  Round round;
  round.start("victim", []() -> Figures { return {{"raised", raise(SIGKILL)}}; });
  EXPECT_THAT([&] { static_cast<void>(round.finish()); },
              ThrowsMessage<Error>(HasSubstr("victim: killed by signal 9")));
}

constexpr History small_history{.messages = 2000, .keys = 16};

/// Answers by a plain scan, which `spoil` may change.
Figures scan(Query::Kind kind, const std::function<void(std::vector<std::uint32_t>&)>& spoil) {
  return time_queries(queries_of(small_history, kind), [&](const Query& query, Answer& answer) {
    std::vector<std::uint32_t> found;
    for (std::uint32_t index = 0; index < small_history.messages; ++index) {
      const std::uint32_t key = small_history.key_of(index);
      if (kind == Query::Kind::key && key != query.value) continue;
      if (kind == Query::Kind::seek && index < query.value) continue;
      if (kind == Query::Kind::snapshot) {
        std::erase_if(found, [&](std::uint32_t held) { return small_history.key_of(held) == key; });
      }
      found.push_back(index);
    }
    spoil(found);
    answer.begin();
    for (const std::uint32_t index : found) {
      std::array<std::byte, small_payload_bytes> payload{};
      small_history.stamp(index).write<small_payload_bytes>(payload.data());
      answer(payload);
    }
  });
}

TEST(BenchHistory, passes_a_scan_and_catches_a_wrong_answer) {
  using enum Query::Kind;
  const auto caught = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  for (const Query::Kind kind : {everything, key, seek, snapshot}) {
    SCOPED_TRACE(case_of(kind));
    EXPECT_GT(scan(kind, [](auto&) {}).at("p50_ns"), 0);
    EXPECT_THAT([&] { scan(kind, [](auto& found) { found.clear(); }); }, caught("lost"));
    EXPECT_THAT([&] { scan(kind, [](auto& found) { ++found[0]; }); }, caught("wrong messages"));
    if (kind == seek) continue;
    EXPECT_THAT([&] { scan(kind, [](auto& found) { found.push_back(0); }); }, caught("duplicated"));
  }
}

TEST(BenchHistory, varies_keys_and_times) {
  for (const Query::Kind kind : {Query::Kind::key, Query::Kind::seek}) {
    const std::vector<Query> queries = queries_of(small_history, kind);
    std::set<std::uint32_t> values;
    for (const Query& query : queries) values.insert(query.value);
    EXPECT_GT(values.size(), queries.size() / 2);
  }
}

TEST(BenchHistory, fills_a_store_once_and_removes_it) {
  static int fills = 0;
  std::filesystem::path dir;
  {
    Store store(small_history, [](const History&, const std::filesystem::path&) { ++fills; });
    dir = store.filled();
    EXPECT_EQ(store.filled(), dir);
    EXPECT_TRUE(std::filesystem::exists(dir));
  }
  EXPECT_EQ(fills, 1);
  EXPECT_FALSE(std::filesystem::exists(dir));
}

TEST(BenchHistory, refuses_a_disk_that_lacks_the_room) {
  EXPECT_THAT([] { require_room(std::uint64_t{1} << 60); },
              ThrowsMessage<Error>(HasSubstr("MiB free: make room, or set FANWIRE_BENCH_DIR")));
}

TEST(BenchResident, counts_shared_pages_that_were_never_touched_here_but_no_journal_pages) {
  constexpr std::size_t size = std::size_t{32} << 20;
  const auto growth_by_mapping = [](const File& file, int flags) {
    file.write(std::vector<std::byte>(size));
    const std::uint64_t before = resident_bytes();
    void* const mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED | flags, file.descriptor(), 0);
    const std::uint64_t after = resident_bytes();
    munmap(mapping, size);
    return (static_cast<double>(after) - static_cast<double>(before)) / size;
  };
  const Round round;
  const auto on_disk = [&](const char* name) { return File(round.dir() / name, O_RDWR | O_CREAT); };
  EXPECT_NEAR(growth_by_mapping(File(memfd_create("ring", 0)), 0), 1, 0.1);
  EXPECT_NEAR(growth_by_mapping(on_disk("keys"), MAP_POPULATE), 1, 0.1);
  EXPECT_NEAR(growth_by_mapping(on_disk("0000000001.segment"), MAP_POPULATE), 0, 0.1);
  EXPECT_NEAR(growth_by_mapping(on_disk("segment.new"), MAP_POPULATE), 0, 0.1);
}

TEST(BenchResident, counts_a_mapping_once_while_it_grows) {
  constexpr std::size_t used = std::size_t{64} << 20;
  constexpr std::size_t size = std::size_t{1} << 30;
  auto* const heap =
      static_cast<std::byte*>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(heap, used, PROT_READ | PROT_WRITE), 0);
  std::memset(heap, 1, used);
  const std::uint64_t before = resident_bytes();
  std::atomic<bool> grown{false};
  std::jthread grower([&] {
    for (std::size_t at = used; at < size; at += 4096)
      mprotect(heap + at, 4096, PROT_READ | PROT_WRITE);
    grown = true;
  });
  std::uint64_t peak = 0;
  while (!grown) peak = std::max(peak, resident_bytes());
  EXPECT_LT(peak, before + used / 2);
  munmap(heap, size);
}

}  // namespace
}  // namespace fanwire::bench
