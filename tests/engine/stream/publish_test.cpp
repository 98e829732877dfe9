#include <sched.h>

#include <thread>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using Publish = EngineTest;

TEST_F(Publish, by_copy_in_place_and_in_batches) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live();
  check(stream.publish("A", "copied"));
  check(stream.claim(stream.key("B"), 2, [](auto space) { std::memcpy(space.data(), "in", 2); }));
  {
    Batch batch = stream.batch();
    check(batch.publish("", "keyless"));
    check(batch.publish("A", ""));
    EXPECT_EQ(stream.last_sequence(), 2U);
    EXPECT_EQ(take(subscriber, 2), (Lines{"1 A copied", "2 B in"}));
    EXPECT_FALSE(subscriber.wait(std::chrono::milliseconds(20)));
  }
  EXPECT_EQ(take(subscriber, 2), (Lines{"3  keyless", "4 A "}));
}

TEST_F(Publish, each_way_of_copying_is_exact_at_its_edges) {
  Stream& stream = host();
  Lines expected;
  for (std::string payload; payload.size() < 33'000;
       payload += static_cast<char>(payload.size() % 127 | 128)) {
    if (payload.size() > 500 && (payload.size() + 9) % 16'384 > 18) continue;
    // So that ASan sees an overread.
    const std::vector<char> exact(payload.begin(), payload.end());
    check(stream.publish("A", std::string_view(exact.data(), exact.size())));
    expected.push_back(std::to_string(expected.size() + 1) + " A " + payload);
  }
  EXPECT_EQ(history(), expected);
}

TEST_F(Publish, limits_are_refused_and_nothing_is_taken) {
  Stream& stream = host();
  const std::string largest(payload_bytes_max, 'x');
  const std::string longest(key_bytes_max, 'k');
  EXPECT_EQ(stream.publish("new", largest + "x"), Status::payload_too_large);
  EXPECT_EQ(stream.publish(longest + "k", "x"), Status::key_too_long);
  EXPECT_EQ(stream.publish(KeyId{1}, "x"), Status::unknown_key);
  EXPECT_EQ(stream.last_sequence(), 0U);
  for (int i = 0; i < 9; ++i) check(stream.publish(longest, largest));
  const Lines lines = history({.keys = {longest}});
  ASSERT_EQ(lines.size(), 9U);
  EXPECT_TRUE(lines.back() == "9 " + longest + " " + largest);
}

TEST_F(Publish, a_fill_that_throws_leaves_no_trace) {
  Stream& stream = host();
  Subscriber subscriber = subscribe_live();
  const auto fill = [](std::span<std::byte> space) {
    std::memset(space.data(), 0xff, space.size());
    throw Error("no");
  };
  EXPECT_EQ(error_of([&] { check(stream.claim("A", 500, fill)); }), "no");
  check(stream.publish("A", "x"));
  EXPECT_EQ(take(subscriber, 1), Lines{"1 A x"});
  EXPECT_FALSE(subscriber.wait(std::chrono::milliseconds(20)));
}

TEST_F(Publish, a_second_open_batch_is_refused) {
  Stream& stream = host();
  const Batch batch = stream.batch();
  EXPECT_TRUE(contains(error_of([&] { check(stream.publish("A", "x")); }), "a batch is open"));
}

TEST_F(Publish, time_never_decreases_even_across_a_restart) {
  check(host().batch(2000).publish("A", ""));
  check(host().batch(1000).publish("A", ""));
  EXPECT_EQ(stat().counters.at("times_held"), 1U);
  const Range range = read_range(name, dir());
  EXPECT_EQ(range.first_time, 2000);
  EXPECT_EQ(range.last_time, 2000);
}

TEST_F(Publish, the_time_is_the_wall_clock) {
  const auto now = [] { return std::chrono::system_clock::now().time_since_epoch().count(); };
  constexpr TimeNs tolerance_ns = 1'000'000;
  Stream& stream = host();
  for (int i = 0; i < 500; ++i) {
    const TimeNs before = now();
    check(stream.publish("A", ""));
    ASSERT_GT(stream.last_time(), before - tolerance_ns);
    ASSERT_LT(stream.last_time(), now() + tolerance_ns);
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

TEST_F(Publish, bad_set_up_names_the_cause) {
  host();
  Engine other({.dir = dir()});
  EXPECT_TRUE(contains(error_of([&] { other.open(name); }), "another engine"));
  for (const std::string bad : {"", ".hidden", "a/b", "a b", "\x1b[0m"}) {
    const std::string error = error_of([&] { other.open(bad); });
    EXPECT_TRUE(contains(error, "bad stream name"));
    EXPECT_EQ(error.find('\x1b'), std::string::npos);
  }
  EXPECT_TRUE(contains(error_of([&] { other.open(std::string(65, 'a')); }), "bad stream name"));
  EXPECT_TRUE(contains(error_of([&] { other.open("s", {.segment_bytes = 4096}); }), "4 MiB"));
  EXPECT_TRUE(contains(error_of([&] { Engine({.dir = dir(), .cpu = 9999}); }), "no CPU 9999"));
  EXPECT_TRUE(contains(error_of([&] { Subscriber("none", with_dir()); }), "no stream 'none'"));
  EXPECT_TRUE(contains(error_of([&] { Publisher(name, {.dir = dir()}); }), "takes no publishers"));
}

TEST_F(Publish, only_an_adaptive_engine_goes_to_sleep) {
  constexpr std::size_t polls_max = 200'000;
  struct Probe : Input {
    std::size_t poll() override {
      if (++polls == polls_max) engine->stop();
      return 0;
    }
    Wakeup wakeup() override {
      asked_before_sleep = true;
      engine->stop();
      return {};
    }
    Engine* engine = nullptr;
    std::size_t polls = 0;
    bool asked_before_sleep = false;
  };
  for (const Idle idle : {Idle::spin, Idle::adaptive}) {
    Engine idler({.dir = dir(), .idle = idle});
    Probe probe;
    probe.engine = &idler;
    idler.run(std::array<Input*, 1>{&probe});
    EXPECT_EQ(probe.asked_before_sleep, idle == Idle::adaptive);
  }
}

TEST_F(Publish, run_pins_the_sequencer) {
  struct Probe : Input {
    std::size_t poll() override {
      sched_getaffinity(0, sizeof(allowed), &allowed);
      engine->stop();
      return 0;
    }
    Wakeup wakeup() override { return {}; }
    Engine* engine = nullptr;
    cpu_set_t allowed{};
  } probe;
  const auto cpu = static_cast<unsigned>(sched_getcpu());
  Engine pinned({.dir = dir(), .cpu = cpu});
  probe.engine = &pinned;
  std::thread([&] { pinned.run(std::array<Input*, 1>{&probe}); }).join();
  EXPECT_EQ(CPU_COUNT(&probe.allowed), 1);
  EXPECT_TRUE(CPU_ISSET(cpu, &probe.allowed));
}

}  // namespace
}  // namespace fanwire::testing
