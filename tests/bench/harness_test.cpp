// Real rounds through a ring whose sender misbehaves.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <set>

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

}  // namespace
}  // namespace fanwire::bench
