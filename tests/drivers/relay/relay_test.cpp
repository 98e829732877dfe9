// Origins and relays in one process, each with its own engine and folder, on loopback sockets.
#include "relay/relay.hpp"

#include <fstream>
#include <list>

#include "engine/fixture.hpp"
#include "fanwire/sources.hpp"
#include "gateway/gateway.hpp"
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
    for (Node* node : {&origin_, &first_, &second_}) node->listen();
  }

  void publish(std::size_t count) {
    origin_.write([&](Stream& stream) { publish_numbered(stream, count, 50); });
  }
  /// Ends with a gap, after which no message comes.
  void publish_feed(std::string_view session, std::uint64_t count) {
    origin_.write([&](Stream& stream) {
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
    const Lines expected = origin_.stored(from);
    eventually([&] { return node.relay->status().open && node.stored(from) == expected; });
  }
  /// Has retention remove the origin's oldest messages, and returns the first that is left.
  Sequence trim_origin() {
    StreamOptions options = small;
    options.retain.count = 10;
    origin_.originate(options);
    publish(20);
    origin_.originate(options);
    const Sequence first = origin_.range().first_seq;
    origin_.originate();
    return first;
  }

  Node origin_;
  Node first_;
  Node second_;
};

TEST_F(RelayTest, waits_for_its_upstream_and_copies_every_record_through_two_hops) {
  first_.relay_from({origin_.address()});
  EXPECT_TRUE(contains(error_of([&] { second_.relay_from({}, {.mtu = 575}); }), "MTU"));
  second_.relay_from({first_.address()}, {.mtu = 576});
  first_.await_log("no stream");
  EXPECT_FALSE(has_stream(ticks, first_.dir()));
  origin_.originate();
  publish_feed("monday", 100);
  await_same(second_);
  publish_feed("tuesday", 100);
  origin_.write([](Stream& stream) { check(stream.publish("big", std::string(1 << 20, 'x'))); });
  await_same(second_);
  EXPECT_EQ(read_notes(ticks, second_.dir()), read_notes(ticks, origin_.dir()));
  EXPECT_EQ(second_.range().epochs, origin_.range().epochs);
  eventually([&] { return second_.counter("relay_messages") == 201; });
  EXPECT_EQ(second_.counter("relay_hops"), 2U);
}

TEST_F(RelayTest, resumes_from_its_journal_and_repeats_no_gap) {
  origin_.originate();
  for (const char* session : {"monday", "tuesday", "wednesday"}) {
    first_.relay_from({origin_.address()});
    publish_feed(session, 10);
    await_same(first_);
  }
  origin_.originate();
  publish(70'000);
  first_.await(70'030);
  EXPECT_TRUE(first_.stored() == origin_.stored());
}

TEST_F(RelayTest, from_now_takes_the_notes_and_the_feeds_numbers_but_no_history) {
  origin_.originate();
  publish_feed("monday", 100);
  first_.relay_from({origin_.address()}, {.from = Position::now()});
  first_.await(100);
  publish(10);
  await_same(first_, 101);
  EXPECT_EQ(first_.range().first_seq, 101U);
  EXPECT_EQ(SourceNumbers(ticks, first_.dir()).of(101).number, 104U);
  EXPECT_EQ(read_notes(ticks, first_.dir()).at("session"), "monday");
}

TEST_F(RelayTest, serves_what_it_holds_while_its_upstream_is_down) {
  origin_.originate();
  publish(100);
  first_.relay_from({origin_.address()});
  first_.await(100);
  origin_.stop();
  first_.relay_from({origin_.address()});
  second_.relay_from({first_.address()});
  second_.await(100);
  eventually([&] { return second_.relay->status().cut_off; });
  origin_.originate();
  publish(1);
  second_.await(101);
  eventually([&] { return !second_.relay->status().cut_off; });
}

TEST_F(RelayTest, leaves_a_hung_upstream_for_another_and_is_moved_by_its_owner) {
  origin_.originate();
  publish(10);
  first_.relay_from({origin_.address()});
  first_.await(10);
  second_.relay_from({first_.address()});
  second_.await(10);
  second_.relay->set_upstreams({origin_.address(), first_.address()});
  first_.engine.remove(first_.gateway);
  publish(10);
  second_.await(20);
  EXPECT_TRUE(contains(second_.logged(), "silent"));

  first_.listen();
  eventually([&] {
    second_.relay->set_upstreams({first_.address(), origin_.address()}, true);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return second_.relay->status().upstream == first_.address();
  });
  publish(10);
  await_same(second_);
}

TEST_F(RelayTest, a_pause_of_its_own_shows_in_its_status_and_is_not_taken_for_silence) {
  origin_.originate();
  first_.relay_from({origin_.address()});
  first_.await(0);
  eventually([&] { return !first_.relay->status().cut_off; });
  first_.relay->set_upstreams({origin_.address(), second_.address()});
  first_.engine.call([&] { eventually([&] { return first_.relay->status().cut_off; }); });
  publish(1);
  first_.await(1);
  EXPECT_EQ(first_.counter("relay_connects"), 1U);
}

TEST_F(RelayTest, leaves_an_upstream_that_is_cut_off) {
  origin_.originate();
  first_.relay_from({origin_.address()});
  second_.relay_from({first_.address()});
  second_.await(0);
  second_.relay->set_upstreams({first_.address(), origin_.address()});
  first_.relay->set_upstreams({});
  publish(10);
  second_.await(10);
}

TEST_F(RelayTest, what_upstream_has_removed_is_an_exact_gap_for_its_subscribers_and_relays) {
  origin_.originate();
  publish(10);
  first_.relay_from({origin_.address()});
  second_.relay_from({first_.address()});
  second_.await(10);
  Subscriber subscriber(ticks, {.dir = second_.dir()});
  first_.stop();
  publish(90);
  ASSERT_EQ(trim_origin(), 101U);
  first_.relay_from({origin_.address()});
  second_.await(120);

  Tally after(101);
  after.read_through(subscriber, 120);
  EXPECT_EQ(std::ranges::count(after.events, "gap 101 removed 11+90"), 1);
  EXPECT_EQ(first_.stored().at(10), "gap 101 removed 11+90");
  EXPECT_EQ(second_.stored(), first_.stored());
  EXPECT_EQ(first_.counter("relay_leapt"), 90U);
}

TEST_F(RelayTest, does_not_leap_while_a_slower_upstream_may_have_the_history) {
  origin_.originate();
  publish(10);
  for (Node* node : {&first_, &second_}) node->relay_from({origin_.address()});
  second_.await(10);
  second_.stop();
  publish(90);
  first_.await(100);
  ASSERT_EQ(trim_origin(), 101U);
  first_.engine.remove(first_.gateway);
  second_.relay_from({origin_.address(), first_.address()});
  second_.await_log("11 to 100");
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  first_.listen();
  second_.await(120);
  EXPECT_EQ(second_.stored().size(), 120U);
}

TEST_F(RelayTest, an_owner_that_fails_to_take_the_replica_is_offered_it_again) {
  origin_.originate();
  bool failed = false;
  const auto on_open = [&](Stream&) {
    if (!std::exchange(failed, true)) throw Error("the port is taken");
  };
  first_.relay_from({origin_.address()}, {.from = Position::now(), .on_open = on_open});
  first_.await_log("the relay waits: the port is taken");
  publish(10);
  await_same(first_);
}

TEST_F(RelayTest, fetches_history_from_where_it_is_redirected_and_then_returns) {
  origin_.originate();
  publish(100);
  first_.relay_from({origin_.address()}, {.from = Position::now()});
  first_.await(100);
  second_.relay_from({first_.address()}, {.from = Position::sequence(1)});
  second_.await(100);
  eventually([&] { return second_.relay->status().upstream == first_.address(); });
  publish(10);
  await_same(second_);
  EXPECT_GE(second_.counter("relay_redirects"), 1U);
}

TEST_F(RelayTest, follows_a_fork_through_two_hops_and_tells_a_subscriber_past_it) {
  origin_.originate();
  fs::copy(origin_.dir() / ticks / "checkpoint", origin_.dir() / "early");
  publish(1000);
  first_.relay_from({origin_.address()});
  second_.relay_from({first_.address()});
  second_.await(1000);
  Subscriber past(ticks, {.dir = second_.dir()});
  origin_.stop();
  fs::rename(origin_.dir() / "early", origin_.dir() / ticks / "checkpoint");
  std::fstream(origin_.dir() / ticks / "0000000001.segment", std::ios::in | std::ios::out)
          .seekp((32 << 10) + 32)
      << "torn by a power cut";
  origin_.originate();
  ASSERT_EQ(origin_.range().epochs.size(), 2U);
  publish_feed("anew", 1000);

  await_same(second_);
  EXPECT_EQ(second_.range().epochs, origin_.range().epochs);
  EXPECT_TRUE(contains(take(past, SIZE_MAX).back(), "that history was cut"));
  EXPECT_TRUE(contains(first_.logged(), "set aside"));
}

TEST_F(RelayTest, never_splices_a_stream_that_was_created_again) {
  origin_.originate();
  publish(10);
  first_.relay_from({origin_.address()});
  await_same(first_);
  const Lines held = first_.stored();
  origin_.stop();
  delete_stream(ticks, origin_.dir());
  origin_.originate();
  publish(20);
  eventually([&] { return first_.relay->status().state == State::unrelated; });
  EXPECT_TRUE(contains(first_.logged(), "created again"));
  EXPECT_EQ(first_.stored(), held);
}

TEST_F(RelayTest, never_splices_an_origin_that_was_restored_from_an_older_copy) {
  origin_.originate();
  publish(10);
  origin_.stop();
  fs::copy(origin_.dir() / ticks, origin_.dir() / "older", fs::copy_options::recursive);
  origin_.originate();
  publish(10);
  first_.relay_from({origin_.address()});
  first_.await(20);
  origin_.stop();
  delete_stream(ticks, origin_.dir());
  fs::rename(origin_.dir() / "older", origin_.dir() / ticks);
  origin_.originate();
  first_.await_log("restored from an older copy");
  publish(20);
  second_.relay_from({origin_.address()});
  second_.await(30);
  EXPECT_EQ(first_.relay->status().state, State::unrelated);
  EXPECT_EQ(first_.range().last_seq, 20U);
}

TEST_F(RelayTest, waits_for_a_first_sequence_that_is_still_to_come) {
  origin_.originate();
  first_.relay_from({origin_.address()}, {.from = Position::sequence(6)});
  first_.await_log("yet to reach sequence 6");
  publish_feed("monday", 10);
  await_same(first_, 6);
}

TEST_F(RelayTest, refuses_an_origins_stream) {
  origin_.originate();
  EXPECT_TRUE(contains(error_of([&] { origin_.relay_from({first_.address()}); }), "origin's"));
}

class LoopTest : public RelayTest, public ::testing::WithParamInterface<std::tuple<int, bool>> {};

TEST_P(LoopTest, is_refused_and_heals_once_it_is_broken) {
  const auto [length, holding] = GetParam();
  origin_.originate();
  publish(10);
  std::list<Node> ring(static_cast<std::size_t>(length));
  for (Node& node : ring) {
    node.listen();
    node.relay_from(holding ? std::vector{origin_.address()} : std::vector<Endpoint>{});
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
  ring.front().relay->set_upstreams({origin_.address()});
  publish(10);
  ring.back().await(20);
}

INSTANTIATE_TEST_SUITE_P(Relays, LoopTest,
                         ::testing::Combine(::testing::Values(1, 2, 4), ::testing::Bool()));

}  // namespace
}  // namespace fanwire::testing
