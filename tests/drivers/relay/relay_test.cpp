// Origins and relays in one process, each with its own engine and folder, on loopback sockets.
#include "relay/relay.hpp"

#include <fstream>
#include <list>

#include "engine/fixture.hpp"
#include "fanwire/sources.hpp"
#include "gateway/gateway.hpp"
#include "link/receiver.hpp"
#include "port/clock.hpp"
#include "port/network.hpp"

namespace fanwire::testing {
namespace {

namespace fs = std::filesystem;
using port::Endpoint;
using relay::RelayOptions;
using State = relay::RelayStatus::State;

constexpr const char* ticks = "ticks";
constexpr StreamOptions small_segments{.segment_bytes = segment_bytes_min};

/// A running engine with a gateway, and an origin or a relay.
class Node {
 public:
  Node() {
    runner_ = std::thread([this] { engine.run(); });
  }
  ~Node() {
    stop();
    engine.stop();
    runner_.join();
  }

  Stream& originate(const StreamOptions& options = small_segments) {
    stop();
    origin_ = &engine.open(ticks, options);
    gateway.add(*origin_);
    return *origin_;
  }
  void relay_from(std::vector<Endpoint> upstreams, RelayOptions options = {}) {
    stop();
    options.stream = ticks;
    options.upstreams = std::move(upstreams);
    options.journal.segment_bytes = segment_bytes_min;
    options.gateway = &gateway;
    options.log = log_;
    engine.add(relay.emplace(engine, *upstream_port_, std::move(options)));
  }
  void stop() {
    relay.reset();
    if (origin_ == nullptr) return;
    gateway.remove(ticks);
    engine.close(*std::exchange(origin_, nullptr));
  }
  /// On the engine's thread, which is the stream's sequencer.
  void write(const std::function<void(Stream&)>& action) {
    engine.call([&] { action(*origin_); });
  }
  void listen() { engine.add(gateway); }

  void await(Sequence last) const {
    eventually([&] {
      const relay::RelayStatus status = relay->status();
      return status.state == State::live && status.last_seq == last;
    });
  }
  void await_log(std::string_view part) {
    eventually([&] { return logged().find(part) != std::string::npos; });
  }
  std::string logged() {
    const std::scoped_lock lock(mutex_);
    return logged_;
  }
  [[nodiscard]] Endpoint address() const { return gateway.address(); }
  [[nodiscard]] const fs::path& dir() const { return scratch_.path(); }
  [[nodiscard]] Range range() const { return read_range(ticks, dir()); }
  [[nodiscard]] std::uint64_t counter(const char* name) const {
    return read_stat(ticks, dir()).counters.at(name);
  }

  /// Each message with its time and its feed's number, and each gap.
  [[nodiscard]] Lines stored(Sequence from = 1) const {
    Subscriber subscriber(
        ticks, {.from = Position::sequence(from), .until = Position::now(), .dir = dir()});
    SourceNumbers numbers(ticks, dir());
    Lines lines;
    subscriber.run(
        [&](const Message& message) {
          const SourceNumber number = numbers.of(message.sequence);
          lines.push_back(line_of(message) + " at " + std::to_string(message.time) + " " +
                          std::string(number.source) + ":" + std::to_string(number.number));
        },
        [&](const Event& event) {
          if (event.kind == Event::Kind::gap) lines.push_back(line_of(event));
        });
    return lines;
  }

 private:
  ScratchDir scratch_;
  std::mutex mutex_;
  std::string logged_;
  Log log_ = [this](std::string_view line) {
    const std::scoped_lock lock(mutex_);
    logged_.append(line).append("\n");
  };
  std::unique_ptr<port::Network> network_ = port::open_socket_network();
  std::unique_ptr<port::Port> upstream_port_ = open_port();
  std::unique_ptr<port::Port> listening_port_ = open_port();
  std::unique_ptr<port::Port> open_port() {
    return network_->open_sender({.local = {port::parse_address("127.0.0.1"), 0}, .bulk = true});
  }

 public:
  Engine engine{{.dir = dir(), .log = log_}};
  gateway::Gateway gateway{*listening_port_, {.dir = dir(), .log = log_}};
  std::optional<relay::Relay> relay;

 private:
  Stream* origin_ = nullptr;
  std::thread runner_;
};

class RelayTest : public EngineTest {
 protected:
  RelayTest() {
    for (Node* node : {&origin, &upper, &lower}) node->listen();
  }

  void publish(std::size_t count) {
    origin.write([&](Stream& stream) { publish_numbered(stream, count, 50); });
  }
  /// Ends with a gap, after which no message comes.
  void publish_feed(std::string_view session, std::uint64_t count) {
    origin.write([&](Stream& stream) {
      Batch batch = stream.batch();
      check(batch.begin_source(session, 1));
      check(batch.note("session", session));
      for (std::uint64_t i = 0; i < count; ++i) {
        check(batch.publish(i % 5 == 0 ? "" : "k" + std::to_string(i % 7), std::to_string(i)));
      }
      check(batch.gap(count + 1, 3));
    });
  }
  void await_same(const Node& node, Sequence from = 1) const {
    const Lines expected = origin.stored(from);
    eventually([&] { return node.relay->status().open && node.stored(from) == expected; });
  }
  /// Has retention remove the origin's oldest messages, and returns the first that is left.
  Sequence trim_origin() {
    StreamOptions options = small;
    options.retain.count = 10;
    origin.originate(options);
    publish(20);
    origin.originate(options);
    const Sequence first = origin.range().first_seq;
    origin.originate();
    return first;
  }

  Node origin;
  Node upper;
  Node lower;
};

TEST_F(RelayTest, waits_for_its_upstream_and_copies_every_record_through_two_hops) {
  upper.relay_from({origin.address()});
  EXPECT_TRUE(contains(error_of([&] { lower.relay_from({}, {.mtu = 575}); }), "MTU"));
  lower.relay_from({upper.address()}, {.mtu = 576});
  upper.await_log("no stream");
  EXPECT_FALSE(has_stream(ticks, upper.dir()));
  origin.originate();
  publish_feed("monday", 100);
  await_same(lower);
  publish_feed("tuesday", 100);
  origin.write([](Stream& stream) { check(stream.publish("big", std::string(1 << 20, 'x'))); });
  await_same(lower);
  EXPECT_EQ(read_notes(ticks, lower.dir()), read_notes(ticks, origin.dir()));
  EXPECT_EQ(lower.range().epochs, origin.range().epochs);
  eventually([&] { return lower.counter("relay_messages") == 201; });
  EXPECT_EQ(lower.counter("relay_hops"), 2U);
}

TEST_F(RelayTest, resumes_from_its_journal_and_repeats_no_gap) {
  origin.originate();
  for (const char* session : {"monday", "tuesday", "wednesday"}) {
    upper.relay_from({origin.address()});
    publish_feed(session, 10);
    await_same(upper);
  }
  origin.originate();
  publish(70'000);
  upper.await(70'030);
  EXPECT_TRUE(upper.stored() == origin.stored());
}

TEST_F(RelayTest, from_now_takes_the_notes_and_the_feeds_numbers_but_no_history) {
  origin.originate();
  publish_feed("monday", 100);
  upper.relay_from({origin.address()}, {.from = Position::now()});
  upper.await(100);
  publish(10);
  await_same(upper, 101);
  EXPECT_EQ(upper.range().first_seq, 101U);
  EXPECT_EQ(SourceNumbers(ticks, upper.dir()).of(101).number, 104U);
  EXPECT_EQ(read_notes(ticks, upper.dir()).at("session"), "monday");
}

TEST_F(RelayTest, serves_what_it_holds_while_its_upstream_is_down) {
  origin.originate();
  publish(100);
  upper.relay_from({origin.address()});
  upper.await(100);
  origin.stop();
  upper.relay_from({origin.address()});
  lower.relay_from({upper.address()});
  lower.await(100);
  eventually([&] { return lower.relay->status().cut_off; });
  origin.originate();
  publish(1);
  lower.await(101);
  eventually([&] { return !lower.relay->status().cut_off; });
}

/// The path that a gateway gives a relay. An origin's has one node.
std::vector<std::uint64_t> path_told_by(Endpoint gateway) {
  struct {
    static void on_key(KeyId /*key*/, std::string_view /*text*/) {}
    static void on_message(Sequence /*sequence*/, TimeNs /*time*/, KeyId /*key*/, Bytes /*bytes*/) {
    }
    void on_notice(link::Notice&& notice) {
      if (auto* const welcome = std::get_if<link::Welcome>(&notice)) path = welcome->path;
    }
    std::vector<std::uint64_t> path;
  } told;
  const auto network = port::open_socket_network();
  const auto socket = network->open_sender({.local = {gateway.address, 0}});
  link::Outbox out(*socket);
  link::Receiver receiver(gateway, link::Subscribe{.stream = ticks, .relay = 1}, {},
                          link::Key::random(), port::steady_now());
  eventually([&] {
    const link::Instant now = port::steady_now();
    for (const port::Datagram& datagram : socket->receive())
      receiver.on_packet(datagram.payload, now);
    receiver.deliver(told);
    receiver.flush(now, out);
    out.send();
    return !told.path.empty();
  });
  return told.path;
}

TEST_F(RelayTest, its_gateway_knows_a_replica_for_one_before_it_serves_it) {
  origin.originate();
  upper.relay_from({origin.address()});
  upper.await(0);
  for (int start = 0; start < 10; ++start) {
    std::vector<std::uint64_t> path;
    upper.relay_from({origin.address()},
                     {.on_open = [&](Stream&) { path = path_told_by(upper.address()); }});
    EXPECT_EQ(path, (std::vector<std::uint64_t>{0, upper.gateway.id()}));
  }
}

TEST_F(RelayTest, leaves_a_hung_upstream_for_another_and_is_moved_by_its_owner) {
  origin.originate();
  publish(10);
  upper.relay_from({origin.address()});
  upper.await(10);
  lower.relay_from({upper.address()});
  lower.await(10);
  lower.relay->set_upstreams({origin.address(), upper.address()});
  upper.engine.remove(upper.gateway);
  publish(10);
  lower.await(20);
  EXPECT_TRUE(contains(lower.logged(), "silent"));

  upper.listen();
  eventually([&] {
    lower.relay->set_upstreams({upper.address(), origin.address()}, true);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return lower.relay->status().upstream == upper.address();
  });
  publish(10);
  await_same(lower);
}

TEST_F(RelayTest, a_pause_of_its_own_shows_in_its_status_and_is_not_taken_for_silence) {
  origin.originate();
  upper.relay_from({origin.address()});
  upper.await(0);
  eventually([&] { return !upper.relay->status().cut_off; });
  upper.relay->set_upstreams({origin.address(), lower.address()});
  upper.engine.call([&] { eventually([&] { return upper.relay->status().cut_off; }); });
  publish(1);
  upper.await(1);
  EXPECT_EQ(upper.counter("relay_connects"), 1U);
}

TEST_F(RelayTest, a_hang_is_told_by_its_counter_and_by_a_gateway_on_another_thread) {
  Node hung;
  hung.gateway.start();
  origin.originate();
  hung.relay_from({origin.address()});
  hung.await(0);
  lower.relay_from({hung.address()});
  lower.await(0);
  const auto await_cut_off = [&](std::uint64_t value) {
    eventually([&] { return hung.counter("relay_cut_off") == value; });
    eventually([&] { return lower.counter("relay_cut_off") == value; });
  };
  await_cut_off(0);
  hung.engine.call([&] { await_cut_off(1); });
  await_cut_off(0);
}

TEST_F(RelayTest, a_range_that_ends_at_a_time_ends_only_once_the_origin_has_settled_it) {
  Stream& stream = origin.originate();
  upper.relay_from({origin.address()});
  lower.relay_from({upper.address()});
  lower.await(0);
  upper.stop();
  origin.write([](Stream& its) { check(its.publish("A", "a")); });
  const TimeNs until = origin.range().last_time + 1;
  eventually([&] { return stream.settled_time() > until; });
  const auto subscribe_at = [&](const Node& node) {
    return Subscriber(
        ticks, {.from = Position::earliest(), .until = Position::time(until), .dir = node.dir()});
  };
  std::array subscribers{subscribe_at(upper), subscribe_at(lower)};
  EXPECT_EQ(take(subscribers[0], 2), (Lines{"subscribed 1", "engine_lost 1"}));
  upper.relay_from({origin.address()});
  for (Subscriber& subscriber : subscribers) {
    const Lines lines = take(subscriber, SIZE_MAX);
    EXPECT_EQ(std::ranges::count(lines, "1 A a"), 1);
    EXPECT_EQ(lines.back(), "end 2");
  }
}

TEST_F(RelayTest, leaves_an_upstream_that_is_cut_off) {
  origin.originate();
  upper.relay_from({origin.address()});
  lower.relay_from({upper.address()});
  lower.await(0);
  lower.relay->set_upstreams({upper.address(), origin.address()});
  upper.relay->set_upstreams({});
  publish(10);
  lower.await(10);
}

TEST_F(RelayTest, what_upstream_has_removed_is_an_exact_gap_for_its_subscribers_and_relays) {
  origin.originate();
  publish(10);
  upper.relay_from({origin.address()});
  lower.relay_from({upper.address()});
  lower.await(10);
  Subscriber subscriber(ticks, {.dir = lower.dir()});
  upper.stop();
  publish(90);
  ASSERT_EQ(trim_origin(), 101U);
  upper.relay_from({origin.address()});
  lower.await(120);

  Tally after(101);
  after.read_through(subscriber, 120);
  EXPECT_EQ(std::ranges::count(after.events, "gap 101 removed 11+90"), 1);
  EXPECT_EQ(upper.stored().at(10), "gap 101 removed 11+90");
  EXPECT_EQ(lower.stored(), upper.stored());
  EXPECT_EQ(upper.counter("relay_leapt"), 90U);
}

TEST_F(RelayTest, what_is_damaged_upstream_is_damage_for_its_subscribers_and_relays) {
  for (int segments = 0; segments < 3; ++segments) {
    origin.originate();
    publish(10);
  }
  origin.stop();
  std::fstream(origin.dir() / ticks / "0000000002.segment").put('?');
  origin.originate();
  upper.relay_from({origin.address()});
  lower.relay_from({upper.address()});
  lower.await(30);
  lower.stop();
  EXPECT_EQ(origin.stored().at(10), "gap 21 damaged 11+10");
  EXPECT_EQ(upper.stored(), origin.stored());
  EXPECT_EQ(lower.stored(), origin.stored());
}

TEST_F(RelayTest, does_not_leap_while_a_slower_upstream_may_have_the_history) {
  origin.originate();
  publish(10);
  for (Node* node : {&upper, &lower}) node->relay_from({origin.address()});
  lower.await(10);
  lower.stop();
  publish(90);
  upper.await(100);
  ASSERT_EQ(trim_origin(), 101U);
  upper.engine.remove(upper.gateway);
  lower.relay_from({origin.address(), upper.address()});
  lower.await_log("11 to 100");
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  upper.listen();
  lower.await(120);
  EXPECT_EQ(lower.stored().size(), 120U);
}

TEST_F(RelayTest, an_owner_that_fails_to_take_the_replica_is_offered_it_again) {
  origin.originate();
  bool failed = false;
  const auto on_open = [&](Stream&) {
    if (!std::exchange(failed, true)) throw Error("the port is taken");
  };
  upper.relay_from({origin.address()}, {.from = Position::now(), .on_open = on_open});
  upper.await_log("the relay waits: the port is taken");
  publish(10);
  await_same(upper);
}

TEST_F(RelayTest, fetches_history_from_where_it_is_redirected_and_then_returns) {
  origin.originate();
  publish(100);
  upper.relay_from({origin.address()}, {.from = Position::now()});
  upper.await(100);
  lower.relay_from({upper.address()}, {.from = Position::sequence(1)});
  lower.await(100);
  eventually([&] { return lower.relay->status().upstream == upper.address(); });
  publish(10);
  await_same(lower);
  EXPECT_GE(lower.counter("relay_redirects"), 1U);
}

TEST_F(RelayTest, follows_a_fork_through_two_hops_and_tells_a_subscriber_past_it) {
  origin.originate();
  fs::copy(origin.dir() / ticks / "checkpoint", origin.dir() / "early");
  publish(1000);
  upper.relay_from({origin.address()});
  lower.relay_from({upper.address()});
  lower.await(1000);
  Subscriber past(ticks, {.dir = lower.dir()});
  origin.stop();
  fs::rename(origin.dir() / "early", origin.dir() / ticks / "checkpoint");
  std::fstream(origin.dir() / ticks / "0000000001.segment", std::ios::in | std::ios::out)
          .seekp((32 << 10) + 32)
      << "torn by a power cut";
  origin.originate();
  ASSERT_EQ(origin.range().epochs.size(), 2U);
  publish_feed("anew", 1000);

  await_same(lower);
  EXPECT_EQ(lower.range().epochs, origin.range().epochs);
  EXPECT_TRUE(contains(take(past, SIZE_MAX).back(), "that history was cut"));
  EXPECT_TRUE(contains(upper.logged(), "set aside"));
}

TEST_F(RelayTest, never_splices_a_stream_that_was_created_again) {
  origin.originate();
  publish(10);
  upper.relay_from({origin.address()});
  await_same(upper);
  const Lines held = upper.stored();
  origin.stop();
  delete_stream(ticks, origin.dir());
  origin.originate();
  publish(20);
  eventually([&] { return upper.relay->status().state == State::unrelated; });
  EXPECT_TRUE(contains(upper.logged(), "created again"));
  EXPECT_EQ(upper.stored(), held);
}

TEST_F(RelayTest, never_splices_an_origin_that_was_restored_from_an_older_copy) {
  origin.originate();
  publish(10);
  origin.stop();
  fs::copy(origin.dir() / ticks, origin.dir() / "older", fs::copy_options::recursive);
  origin.originate();
  publish(10);
  upper.relay_from({origin.address()});
  upper.await(20);
  origin.stop();
  delete_stream(ticks, origin.dir());
  fs::rename(origin.dir() / "older", origin.dir() / ticks);
  origin.originate();
  upper.await_log("restored from an older copy");
  publish(20);
  lower.relay_from({origin.address()});
  lower.await(30);
  EXPECT_EQ(upper.relay->status().state, State::unrelated);
  EXPECT_EQ(upper.range().last_seq, 20U);
}

TEST_F(RelayTest, waits_for_a_first_sequence_that_is_still_to_come) {
  origin.originate();
  upper.relay_from({origin.address()}, {.from = Position::sequence(6)});
  upper.await_log("yet to reach sequence 6");
  publish_feed("monday", 10);
  await_same(upper, 6);
}

TEST_F(RelayTest, refuses_an_origins_stream) {
  origin.originate();
  EXPECT_TRUE(contains(error_of([&] { origin.relay_from({upper.address()}); }), "origin's"));
}

class LoopTest : public RelayTest, public ::testing::WithParamInterface<std::tuple<int, bool>> {};

TEST_P(LoopTest, is_refused_and_heals_once_it_is_broken) {
  const auto [length, holding] = GetParam();
  origin.originate();
  publish(10);
  std::list<Node> ring(static_cast<std::size_t>(length));
  for (Node& node : ring) {
    node.listen();
    node.relay_from(holding ? std::vector{origin.address()} : std::vector<Endpoint>{});
    if (holding) node.await(10);
  }
  const Node* above = &ring.back();
  for (Node& node : ring) node.relay->set_upstreams({std::exchange(above, &node)->address()});
  eventually([&] {
    return std::ranges::any_of(
        ring, [](Node& node) { return node.logged().find("loop") != std::string::npos; });
  });
  eventually([&] {
    return std::ranges::all_of(ring, [](Node& node) { return node.relay->status().cut_off; });
  });
  ring.front().relay->set_upstreams({origin.address()});
  publish(10);
  ring.back().await(20);
}

INSTANTIATE_TEST_SUITE_P(Relays, LoopTest,
                         ::testing::Combine(::testing::Values(1, 2, 4), ::testing::Bool()));

}  // namespace
}  // namespace fanwire::testing
