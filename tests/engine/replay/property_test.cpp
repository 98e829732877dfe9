// Every subscriber gets exactly a filter of what was published, whatever the timing.
#include <deque>
#include <random>
#include <set>
#include <thread>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using Random = std::mt19937_64;

std::uint64_t below(Random& random, std::uint64_t limit) { return random() % limit; }

/// Short keys from three letters, so that prefixes and keys overlap.
std::string random_key(Random& random) {
  std::string key(1 + below(random, 4), ' ');
  for (char& letter : key) letter = static_cast<char>('a' + below(random, 3));
  return key;
}

struct Planned {
  std::string key;
  std::size_t size;
  bool gap_before;
  bool ends_burst;
};

std::string payload_of(Sequence sequence, std::size_t size) {
  std::string payload = std::to_string(sequence);
  payload.resize(size, static_cast<char>(sequence));
  return payload;
}

struct Interest {
  std::set<std::string> keys;
  std::set<std::string> prefixes;

  [[nodiscard]] bool wants(const std::string& key) const {
    return key.empty() || keys.contains(key) ||
           std::any_of(prefixes.begin(), prefixes.end(),
                       [&](const std::string& prefix) { return key.starts_with(prefix); });
  }
};

/// Follows one subscription through the plan, and notes whatever it should not have got or missed.
struct Auditor {
  /// Passes the messages before `sequence`, none of which may be owed.
  void pass_until(Sequence sequence) {
    EXPECT_GE(sequence, next);
    for (; next < sequence; ++next, gap_seen = false) {
      ASSERT_FALSE(holding.wants(plan->at(next).key)) << "missed " << next;
      ASSERT_EQ(gap_seen, plan->at(next).gap_before) << "gap before " << next;
    }
  }
  void on_message(const Message& message) {
    pass_until(message.sequence);
    const Planned& planned = plan->at(next++);
    ASSERT_EQ(std::exchange(gap_seen, false), planned.gap_before);
    ASSERT_TRUE(holding.wants(planned.key));
    ASSERT_EQ(message.key(), planned.key);
    ASSERT_EQ(message.text(), payload_of(message.sequence, planned.size));
  }
  void on_event(const Event& event) {
    ASSERT_NE(event.kind, Event::Kind::failed) << event.reason;
    pass_until(event.sequence);
    if (event.kind == Event::Kind::changed) holding = asked;
    if (event.kind == Event::Kind::end) ended_at = event.sequence;
    if (event.kind != Event::Kind::gap) return;
    ASSERT_EQ(event.gap.first, next);
    ASSERT_FALSE(std::exchange(gap_seen, true));
  }

  const std::vector<Planned>* plan = nullptr;
  Interest holding;
  Interest asked;
  Sequence next = 0;
  Sequence until = 0;
  Sequence ended_at = 0;
  bool gap_seen = false;
};

class Property : public EngineTest, public ::testing::WithParamInterface<std::uint64_t> {
 protected:
  static constexpr Sequence count = 60'000;

  void make_plan(Random& random) {
    const std::uint64_t burst = 1 + below(random, 3) * below(random, 40);
    planned_messages.resize(1);
    while (planned_messages.size() <= count) {
      const std::size_t size = below(random, below(random, 50) == 0 ? 20'000 : 60);
      planned_messages.push_back({below(random, 100) == 0 ? "" : random_key(random), size,
                                  below(random, 2000) == 0, below(random, burst) == 0});
    }
  }

  void publish(Random random, Stream* stream) {
    for (Sequence sequence = 1; sequence <= count;) {
      if (below(random, count / 100) == 0 && restarts++ < 2) stream = &host();
      if (below(random, 100) == 0) std::this_thread::sleep_for(std::chrono::microseconds(300));
      Batch batch = stream->batch();
      for (bool more = true; more && sequence <= count; ++sequence) {
        const Planned& planned = planned_messages[sequence];
        if (planned.gap_before) check(batch.gap(sequence, 1));
        check(batch.publish(planned.key, payload_of(sequence, planned.size)));
        more = !planned.ends_burst;
      }
    }
  }

  Subscription add(Poller& poller, Random& random, std::deque<Auditor>& auditors) {
    Auditor& auditor = auditors.emplace_back();
    Interest& interest = auditor.asked;
    for (auto n = below(random, 20); n > 0; --n) interest.keys.insert(random_key(random));
    for (auto n = below(random, 3); n > 0; --n) interest.prefixes.insert(random_key(random));
    if (below(random, 3) == 0 || interest.keys.empty()) interest.prefixes.insert("");
    auditor.plan = &planned_messages;
    auditor.holding = interest;
    auditor.next = below(random, 2) == 0 ? 1 : 1 + below(random, count);
    auditor.until = below(random, 2) == 0 ? count : count - below(random, count + 1 - auditor.next);
    return poller.subscribe(
        name, with_dir({.keys = {interest.keys.begin(), interest.keys.end()},
                        .prefixes = {interest.prefixes.begin(), interest.prefixes.end()},
                        .from = Position::sequence(auditor.next),
                        .until = Position::sequence(auditor.until),
                        .tag = auditors.size() - 1}));
  }

  static void change(Subscription& subscription, Interest& interest, Random& random) {
    const bool prefix = below(random, 2) == 0;
    const std::string text = prefix && below(random, 2) == 0 ? "" : random_key(random);
    const bool added = (prefix ? interest.prefixes : interest.keys).insert(text).second;
    if (added) return prefix ? subscription.add_prefix(text) : subscription.add_key(text);
    (prefix ? interest.prefixes : interest.keys).erase(text);
    return prefix ? subscription.remove_prefix(text) : subscription.remove_key(text);
  }

  void consume(Random random, Wait wait, std::size_t subscriptions) {
    Poller poller(wait);
    std::deque<Auditor> auditors;
    std::vector<Subscription> handles;
    while ((handles.size() < subscriptions || !poller.done()) && !HasFailure()) {
      if (handles.size() < subscriptions && (poller.done() || below(random, 4) == 0)) {
        handles.push_back(add(poller, random, auditors));
      }
      if (below(random, 300) == 0) std::this_thread::sleep_for(std::chrono::milliseconds(30));
      if (const std::size_t i = below(random, 30 * handles.size()); i < handles.size()) {
        change(handles[i], auditors[i].asked, random);
      }
      const std::size_t calls =
          poller.poll([&](const Message& message) { auditors[message.tag].on_message(message); },
                      [&](const Event& event) { auditors[event.tag].on_event(event); });
      if (calls != 0) continue;
      ASSERT_TRUE(poller.wait(std::chrono::seconds(60)) || poller.done());
      poller.poll([&](const Message& message) { auditors[message.tag].on_message(message); },
                  [&](const Event& event) { auditors[event.tag].on_event(event); });
    }
    for (const Auditor& auditor : auditors) EXPECT_EQ(auditor.ended_at, auditor.until + 1);
  }

  std::vector<Planned> planned_messages;  // By sequence.
  int restarts = 0;
};

TEST_P(Property, each_subscriber_gets_its_filter_of_what_was_published) {
  Random random(GetParam());
  make_plan(random);
  Stream& stream = host();
  const std::jthread few([&, seed = random()] { consume(Random(seed), Wait::descriptor, 3); });
  const std::jthread many([&, seed = random()] { consume(Random(seed), Wait::futex, 24); });
  publish(random, &stream);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Property, ::testing::Range<std::uint64_t>(1, 13),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fanwire::testing
