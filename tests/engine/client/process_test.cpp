// Engines, publishers and subscribers in processes of their own, which stop, die and misbehave.
#include <sys/resource.h>
#include <sys/socket.h>

#include <deque>
#include <fstream>
#include <random>
#include <thread>

#include "engine/fixture.hpp"
#include "support/child.hpp"

namespace fanwire::testing {
namespace {

class Processes : public EngineTest {
 protected:
  static constexpr Sequence count = 100'000;
  static constexpr StreamOptions serving{.segment_bytes = segment_bytes_min,
                                         .accept_publishers = true};

  /// A child that serves the stream once started, and says when it is up.
  std::function<void(Child&)> daemon() {
    return [this](Child& parent) {
      host(serving);
      parent.send(0);
      engine().run();
    };
  }
  /// A child that says when it is live, and then when it has checked every odd message.
  std::function<void(Child&)> odd_reader() {
    return [this](Child& parent) {
      Subscriber subscriber = subscribe_live({.keys = {"odd"}});
      parent.send(0);
      Tally tally(1, 2);
      tally.read_through(subscriber, count - 1);
      parent.send(tally.next);
    };
  }
  static void start(Child& child) {
    child.start();
    child.receive();
  }
  static void send_numbered(Publisher& publisher, std::size_t messages) {
    while (messages-- > 0) {
      const Sequence number = publisher.published() + 1;
      check(publisher.publish(number % 2 != 0 ? "odd" : "even",
                              Bytes(std::as_bytes(std::span(&number, 1)))));
    }
  }
};

TEST_F(Processes, a_stopped_or_killed_subscriber_harms_nobody) {
  Child stopped(odd_reader());
  Child killed(odd_reader());
  Child healthy(odd_reader());
  Stream& stream = host();
  for (Child* child : {&stopped, &killed, &healthy}) start(*child);
  stopped.suspend();
  publish_numbered(stream, count / 2);
  killed.kill_now();
  publish_numbered(stream, count / 2);
  EXPECT_EQ(healthy.receive(), count + 1);
  eventually([&] { return stat().subscribers.size() == 1; });
  // A worker may have packed the first dozen odd messages, of which only the last is numbered.
  EXPECT_NEAR(static_cast<double>(stat().subscribers[0].lag), count, 11);
  stopped.resume();
  EXPECT_EQ(stopped.receive(), count + 1);
}

TEST_F(Processes, a_subscriber_that_loses_only_its_connection_misses_nothing) {
  Child cut_off([&](Child& parent) {
    Subscriber subscriber = subscribe_live({.keys = {"odd"}});
    for (int descriptor = 3; descriptor < 1024; ++descriptor) shutdown(descriptor, SHUT_RDWR);
    parent.send(0);
    parent.receive();
    Tally tally(1, 2);
    tally.read_through(subscriber, 19);
    parent.send(tally.next);
  });
  Stream& stream = host();
  start(cut_off);
  eventually([&] { return stat().subscribers.empty(); });
  publish_numbered(stream, 10);
  cut_off.send(0);
  eventually([&] { return stat().subscribers.size() == 1; });
  publish_numbered(stream, 10);
  EXPECT_EQ(cut_off.receive(), 21U);
}

/// Every writable mapping that this process shares with an engine.
std::vector<std::span<std::uint32_t>> shared_with_the_engine() {
  std::vector<std::span<std::uint32_t>> found;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* begin = nullptr;
    void* end = nullptr;
    if (line.find("memfd:fanwire-") == std::string::npos || line.find(" rw") == std::string::npos ||
        std::sscanf(line.c_str(), "%p-%p", &begin, &end) != 2) {
      continue;
    }
    found.emplace_back(static_cast<std::uint32_t*>(begin), static_cast<std::uint32_t*>(end));
  }
  return found;
}

void scribble_for_ever(Child& parent) {
  const auto mappings = shared_with_the_engine();
  parent.send(mappings.size());
  for (std::minstd_rand random(1);;) {
    for (const auto mapping : mappings)
      std::generate(mapping.begin(), mapping.end(), std::ref(random));
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

TEST_F(Processes, a_subscriber_that_scribbles_on_its_ring_harms_nobody) {
  Child healthy(odd_reader());
  Child vandal([&](Child& parent) {
    Poller poller;
    for (int i = 0; i < 12; ++i) poller.subscribe(name, with_dir({.keys = {"odd"}}));
    poller.subscribe(name, with_dir());
    take(poller, 26);
    scribble_for_ever(parent);
  });
  Stream& stream = host();
  start(healthy);
  vandal.start();
  EXPECT_EQ(vandal.receive(), 14U);  // Its rings, and the poller's page.
  for (Sequence sent = 0; sent < count; sent += 1000) {
    publish_numbered(stream, 1000, 1 + sent % 7);
    static_cast<void>(stat());
  }
  EXPECT_EQ(healthy.receive(), count + 1);
  eventually([&] { return stat().counters.at("subscribers_evicted") >= 1; });
  EXPECT_EQ(history({.keys = {"even"}}).size(), count / 2);
}

TEST_F(Processes, a_publisher_that_scribbles_on_its_ring_is_cut_off) {
  Child server(daemon());
  Child vandal([&](Child& parent) {
    const Publisher publisher(name, {.dir = dir()});
    for (const auto mapping : shared_with_the_engine())
      std::fill(mapping.begin(), mapping.end(), ~0U);
    parent.send(0);
    parent.receive();
  });
  start(server);
  start(vandal);
  Publisher publisher(name, {.dir = dir()});
  check(publisher.publish("A", "sound"));
  check(publisher.flush());
  eventually([&] { return stat().counters.at("publishers_malformed") == 1; });
  EXPECT_EQ(history(), Lines{"1 A sound"});
}

TEST_F(Processes, a_publisher_writes_in_place) {
  Child server(daemon());
  start(server);
  Publisher publisher(name, {.dir = dir()});
  check(publisher.claim("A", 8, [](auto space) { std::memcpy(space.data(), "in place", 8); }));
  check(publisher.flush());
  EXPECT_EQ(history(), Lines{"1 A in place"});
}

TEST_F(Processes, an_abandoned_claim_publishes_nothing) {
  Child server(daemon());
  start(server);
  Publisher publisher(name, {.dir = dir()});
  const auto abandon = [](std::span<std::byte> space) {
    // Each word would pass for an empty message.
    for (std::size_t at = 0; at < space.size(); ++at) space[at] = std::byte(at % 8 == 7 ? 0xc0 : 0);
    throw Error("abandoned");
  };
  for (int round = 0; round < 3; ++round) {
    check(publisher.publish("A", "kept"));
    check(publisher.flush());
    EXPECT_EQ(error_of([&] { check(publisher.claim("A", 256, abandon)); }), "abandoned");
  }
  EXPECT_EQ(history(), (Lines{"1 A kept", "2 A kept", "3 A kept"}));
}

TEST_F(Processes, several_publishers_keep_their_own_order) {
  constexpr std::size_t each = 20'000;
  const auto publish_as = [&](const char* key) {
    return [&, key](Child& parent) {
      Publisher publisher(name, {.dir = dir()});
      for (std::size_t i = 0; i < each;) {
        Publisher::Batch batch = publisher.batch();
        for (const std::size_t end = std::min(each, i + 1 + i % 50); i < end; ++i) {
          std::string payload = std::to_string(i);
          if (i % 3000 == 0) payload.resize(payload_bytes_max, ' ');
          check(batch.publish(key, payload));
        }
      }
      check(publisher.flush());
      parent.send(publisher.journalled());
    };
  };
  Child server(daemon());
  std::array publishers{Child(publish_as("a")), Child(publish_as("b")), Child(publish_as("c"))};
  start(server);
  for (const Child& publisher : publishers) publisher.start();
  for (const Child& publisher : publishers) EXPECT_EQ(publisher.receive(), each);
  std::map<std::string, std::size_t, std::less<>> next{{"a", 0}, {"b", 0}, {"c", 0}};
  subscribe({.from = Position::earliest(), .until = Position::now()})
      .run([&](const Message& message) {
        ASSERT_EQ(std::stoul(std::string(message.text().substr(0, 9))),
                  next.find(message.key())->second++);
      });
  for (const auto& [key, total] : next) EXPECT_EQ(total, each);
}

TEST_F(Processes, killing_the_engine_loses_and_repeats_nothing) {
  constexpr std::size_t engines = 12;
  std::deque<Child> servers;
  for (std::size_t i = 0; i < engines; ++i) servers.emplace_back(daemon());
  start(servers.front());
  Publisher publisher(name, {.dir = dir(), .patience = std::chrono::seconds(60)});
  Subscriber all = subscribe_live();
  Subscriber odd = subscribe_live({.keys = {"odd"}});
  std::atomic<bool> killing{true};
  std::thread killer([&] {
    std::minstd_rand random(1);
    for (std::size_t i = 1; i < engines; ++i) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
      servers[i - 1].kill_now();
      servers[i].start();
      if (i % 3 != 1) servers[i].receive();  // The others may die while starting.
    }
    killing = false;
  });
  Tally all_tally;
  Tally odd_tally(1, 2);
  for (bool last_round = false; !last_round;) {
    last_round = !killing;
    send_numbered(publisher, 20'000);
    all_tally.read_through(all, publisher.published());
    odd_tally.read_through(odd, publisher.published() - 1);
  }
  killer.join();
  check(publisher.flush());
  EXPECT_EQ(read_range(name, dir()).last_seq, publisher.published());
  ASSERT_GE(odd_tally.events.size(), 2U);
  EXPECT_TRUE(contains(odd_tally.events[0], "engine_lost"));
  EXPECT_TRUE(contains(odd_tally.events[1], "engine_back"));
}

TEST_F(Processes, what_a_killed_engine_had_not_committed_is_gone_and_the_rest_stays) {
  Child doomed([&](Child& parent) {
    Stream& stream = host();
    check(stream.publish("A", "committed"));
    Batch batch = stream.batch();
    check(batch.publish("B", "never committed"));
    parent.send(0);
    parent.receive();
  });
  start(doomed);
  Subscriber subscriber = subscribe({.from = Position::earliest()});
  EXPECT_EQ(take(subscriber, 3), (Lines{"subscribed 1", "1 A committed", "caught_up 2"}));
  doomed.kill_now();
  EXPECT_EQ(take(subscriber, 1), Lines{"engine_lost 2"});
  Stream& stream = host();
  EXPECT_EQ(take(subscriber, 2), (Lines{"engine_back 2", "caught_up 2"}));
  check(stream.publish("C", "next"));
  EXPECT_EQ(take(subscriber, 1), Lines{"2 C next"});
  EXPECT_EQ(logged(), "");
}

TEST_F(Processes, a_publisher_learns_that_no_engine_took_its_messages) {
  Child server(daemon());
  start(server);
  Publisher publisher(name, {.dir = dir(), .patience = std::chrono::milliseconds(50)});
  send_numbered(publisher, 3);
  eventually([&] { return publisher.journalled() == 3; });
  server.kill_now();
  send_numbered(publisher, 2);
  EXPECT_EQ(publisher.flush(), Status::no_engine);
  EXPECT_EQ(publisher.journalled(), 3U);
  EXPECT_TRUE(contains(error_of([&] { Publisher(name, {.dir = dir()}); }), "no engine"));
}

TEST_F(Processes, an_engine_out_of_descriptors_says_so_and_carries_on) {
  Child server([&](Child& parent) {
    host(serving);
    const rlimit limit{60, 60};
    setrlimit(RLIMIT_NOFILE, &limit);
    parent.send(0);
    engine().run();
  });
  start(server);
  std::vector<Subscriber> subscribers;
  const std::string error = error_of([&] {
    while (subscribers.size() < 60) subscribers.push_back(subscribe());
  });
  EXPECT_TRUE(contains(error, "descriptor limit"));
  subscribers.clear();
  eventually([&] { return error_of([&] { static_cast<void>(subscribe()); }) == "no error"; });
}

}  // namespace
}  // namespace fanwire::testing
