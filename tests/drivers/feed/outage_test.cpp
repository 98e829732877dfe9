// A seeded synthetic feed whose engine is held up, cut off and restarted, all at once.
#include <random>
#include <set>

#include "feed/framings.hpp"
#include "lines_fixture.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;
using std::chrono::nanoseconds;

class OutageTest : public LinesTest {
 protected:
  void SetUp() override {
    options.can_request = true;
    options.held_bytes_max = 1 << 20;
    LinesTest::SetUp();
  }

  void play(std::uint64_t seed) {
    random_.seed(seed);
    send("A", 1, sent_);
    for (int step = 0; step < 600'000; ++step) {
      now += 1ms;
      if (step < 590'000) deal_faults();
      if (step % 20 == 0) send_on_lines(step < 595'000 ? below(13) : 0);
      if (now >= held_until_) poll();
    }
  }

  void expect_only_excused_gaps() {
    const Contents got = contents();
    std::uint64_t missing = 0;
    for (const auto& [first, count] : got.gaps) {
      missing += count;
      for (std::uint64_t number = first; number < first + count; ++number) {
        ASSERT_TRUE(withheld_.contains(number) || outstanding_.contains(number))
            << "the server had " << number << ", of a gap of " << count << " from " << first;
      }
    }
    EXPECT_GE(missing, withheld_.size());
    EXPECT_EQ(got.payloads.size() + missing, sent_);
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  nanoseconds a_while() { return now + std::array{50ms, 400ms, 1000ms, 2500ms}[below(4)]; }

  void deal_faults() {
    if (now >= held_until_ && below(500) == 0) {
      held_until_ = a_while();
      is_killed_ = below(20) == 0;
    }
    if (now >= cut_until_ && below(10'000) == 0) {
      cut_until_ = a_while();
      for (std::uint64_t number = reached(); number <= sent_; ++number) outstanding_.insert(number);
    }
    // Messages between two ranges that the server lacks would not be found.
    if ((withheld_.empty() || reached() > *withheld_.rbegin()) && below(200) == 0) {
      const std::uint64_t count = std::array{1U, 3U, 40U}[below(3)];
      for (std::uint64_t index = 1; index <= count; ++index) withheld_.insert(sent_ + index);
    }
  }

  [[nodiscard]] std::uint64_t reached() const {
    return stream->last_sequence() + missing_before_ + handler->totals().missing + 1;
  }

  /// Up to the first message that the exchange lacks.
  [[nodiscard]] Strings messages(std::uint64_t first, std::uint64_t count) const {
    const auto lacked = withheld_.lower_bound(first);
    const std::uint64_t end = std::min(first + count, sent_ + 1);
    return numbered(first, (lacked == withheld_.end() ? end : std::min(end, *lacked)) - 1);
  }

  void send_on_lines(std::uint64_t count) {
    const std::uint64_t from = sent_ + 1;
    sent_ += count;
    for (std::size_t line = 0; line < unread_.size(); ++line) {
      const Strings late = std::exchange(delayed_[line], {});
      if (now < cut_until_) continue;
      unread_[line].insert(unread_[line].end(), late.begin(), late.end());
      if (count == 0) carry(line, mold_packet("A", from, {}));
      for (std::uint64_t first = from; first <= sent_;) {
        const Strings some = messages(first, 1 + below(8));
        if (!some.empty()) carry(line, mold_packet("A", first, some));
        first += std::max<std::size_t>(some.size(), 1);
      }
    }
  }

  void carry(std::size_t line, std::string packet) {
    const std::uint64_t fate = below(100);
    if (fate >= 30) (fate < 35 ? delayed_ : unread_)[line].push_back(std::move(packet));
  }

  void poll() {
    if (std::exchange(is_killed_, false)) {
      missing_before_ += handler->totals().missing;
      start();
      unread_ = {};
      answers_.clear();
    }
    for (on_line = 0; on_line < unread_.size(); ++on_line) {
      send(std::exchange(unread_[on_line], {}));
      handler->on_idle(on_line);
    }
    for (const std::string& answer : std::exchange(answers_, {})) {
      handler->on_answers(std::array{port::Datagram{as_bytes(answer), {}, {}}});
    }
    handler->on_answers({});
    for (Bytes asked = handler->take_request(); !asked.empty(); asked = handler->take_request()) {
      const std::uint64_t first = load_big64(asked.data() + 10);
      const Strings some = messages(first, 30);
      if (now >= cut_until_ && !some.empty()) answers_.push_back(mold_packet("A", first, some));
    }
    log.clear();
  }

  std::mt19937_64 random_;
  std::uint64_t sent_ = 1;
  std::set<std::uint64_t> withheld_;
  std::set<std::uint64_t> outstanding_;  // When the server went out of reach.
  std::array<Strings, 2> unread_;
  std::array<Strings, 2> delayed_;
  Strings answers_;
  nanoseconds held_until_ = {};
  nanoseconds cut_until_ = {};
  bool is_killed_ = false;
  std::uint64_t missing_before_ = 0;  // By engines that were killed.
};

TEST_F(OutageTest, a_gap_has_only_what_the_server_lacked_or_could_not_be_asked_for) {
  play(2);
  expect_only_excused_gaps();
}

}  // namespace
}  // namespace fanwire::feed
