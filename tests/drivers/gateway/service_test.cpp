// What a gateway tells a receiver besides messages, as the link's own receiver sees it.
#include <sys/resource.h>

#include "fixture.hpp"
#include "link/receiver.hpp"

namespace fanwire::gateway::testing {
namespace {

using Cause = link::End::Cause;
using Addresses = std::vector<port::Endpoint>;

constexpr port::Endpoint one{0xC0000209, 1};
constexpr port::Endpoint another{0xC0000209, 2};

struct Caller {
  Caller(port::Simulation& simulation, port::Endpoint address, const link::Ask& ask)
      : port(simulation, address),
        receiver(gateway_address, ask, {}, link::Key::from(to_string(address)), simulation.now()) {}

  void step(link::Instant now) {
    for (const port::Datagram& datagram : port.receive()) receiver.on_packet(datagram.payload, now);
    receiver.deliver(*this);
    receiver.flush(now, out);
    out.send();
  }

  static void on_key(KeyId /*key*/, std::string_view /*text*/) {}
  void on_message(Sequence sequence, TimeNs /*time*/, KeyId /*key*/, Bytes /*payload*/) {
    sequences.push_back(sequence);
  }
  void on_notice(link::Notice&& notice) {
    if (const auto* told = std::get_if<link::End>(&notice)) end = *told;
    if (const auto* told = std::get_if<link::Welcome>(&notice)) welcome = *told;
    const auto* event = std::get_if<Event>(&notice);
    if (event == nullptr) return;
    kinds.push_back(event->kind);
    if (event->kind == Event::Kind::control && sequences.empty()) {
      source = std::string(event->control.name) + ":" + std::to_string(event->control.number);
    }
  }
  [[nodiscard]] bool was_told(Event::Kind kind) const {
    return std::ranges::count(kinds, kind) != 0;
  }

  port::SimulatedPort port;
  link::Outbox out{port};
  link::Receiver receiver;
  std::vector<Sequence> sequences;
  std::vector<Event::Kind> kinds;
  std::optional<link::End> end;
  std::optional<link::Welcome> welcome;
  std::string source;
};

// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct service : GatewayTest {
  void run_callers_until(const std::function<bool()>& done) {
    run_until([&] {
      for (Caller& caller : callers) caller.step(simulation.now());
      return done();
    });
  }
  /// Returns once it is live, or over.
  Caller& call(link::Subscribe request = {}) {
    if (request.stream.empty()) request.stream = stream_name;
    request.everything = request.keys.empty();
    Caller& caller = callers.emplace_back(simulation, new_address(), request);
    run_callers_until([&] { return caller.end || caller.was_told(Event::Kind::caught_up); });
    return caller;
  }
  link::End refusal(const link::Subscribe& request = {}) { return call(request).end.value(); }

  std::deque<Caller> callers;
};

TEST(gateway_options, beyond_loopback_it_needs_a_secret_or_to_be_open) {
  using ::testing::ThrowsMessage;
  for (const port::Endpoint address : {gateway_address, port::Endpoint{0, 7400}}) {
    EXPECT_THAT([&] { check({}, address); }, ThrowsMessage<Error>(HasSubstr("--secret-file")));
    EXPECT_NO_THROW(check({.open = true}, address));
    EXPECT_NO_THROW(check({.secret_file = "secret"}, address));
  }
  EXPECT_NO_THROW(check({}, {0x7F000002, 7400}));
  EXPECT_THROW(check({.secret_file = "secret", .open = true}, gateway_address), Error);
  EXPECT_THROW(check({.open = true}, {0xEF000001, 7400}), Error);
  port::Simulation simulation(1);
  port::SimulatedPort port(simulation, gateway_address);
  EXPECT_THROW(Gateway(port, {}), Error);
}

TEST_F(service, each_refusal_has_its_cause) {
  open();
  publish(*stream, 10);
  EXPECT_THROW(gateway->add(*stream), Error);
  EXPECT_EQ(refusal({.stream = "other"}).cause, Cause::unknown_stream);
  EXPECT_EQ(refusal({.from = Position::sequence(5), .until = Position::sequence(2)}).cause,
            Cause::backwards);
  EXPECT_EQ(refusal({.resume = Bookmark{stream->id() + 1, 1, {3}}}).cause, Cause::other_stream);
}

TEST_F(service, limits_are_named_and_hold_only_while_they_are_reached) {
  open({.limits = {.receivers = 2, .keys = 3}});
  Caller& first = call({.keys = {"a", "b"}});
  EXPECT_THAT(refusal({.keys = {"c", "d"}}).reason, HasSubstr("limit of 3 keys"));
  run_callers_until([&, until = simulation.now() + 1s] { return simulation.now() > until; });
  EXPECT_FALSE(call({.keys = {"c"}}).end);
  EXPECT_THAT(refusal().reason, HasSubstr("limit of 2 receivers"));
  first.receiver.close();
  run_callers_until([&] { return stat().subscribers.size() == 1; });
  EXPECT_FALSE(call({.keys = {"c", "d"}}).end);
  EXPECT_EQ(stat().counters["link_refusals"], 2U);
}

TEST_F(service, only_keys_that_are_held_count_against_the_limit) {
  open({.limits = {.keys = 4}});
  Caller& caller = call({.keys = {"a", "b"}});
  const auto change = [&](bool add, std::vector<std::string> keys) {
    caller.kinds.clear();
    caller.receiver.change_keys({.add = add, .texts = std::move(keys)});
    run_callers_until([&] { return caller.end || caller.was_told(Event::Kind::changed); });
    return !caller.end;
  };
  for (int again = 0; again < 5; ++again) ASSERT_TRUE(change(true, {"a"}));
  ASSERT_TRUE(change(false, {"x", "y"}));
  ASSERT_TRUE(change(false, std::vector<std::string>(20'000, "b")));
  ASSERT_TRUE(change(true, {"c", "d", "e"}));
  EXPECT_FALSE(change(true, {"f"}));
}

TEST_F(service, a_flood_of_changes_is_answered_one_for_one) {
  open();
  Caller& caller = call({.keys = {"a"}});
  constexpr int changes = 1000;
  for (int index = 0; index < changes; ++index) {
    caller.receiver.change_keys({.add = index % 2 == 0, .texts = {"b"}});
  }
  run_callers_until(
      [&] { return std::ranges::count(caller.kinds, Event::Kind::changed) >= changes; });
  EXPECT_EQ(std::ranges::count(caller.kinds, Event::Kind::changed), changes);
  EXPECT_EQ(stat().subscribers.at(0).keys, 1U);
}

TEST_F(service, unfinished_requests_have_one_limit) {
  open({.limits = {.request_bytes = 100'000}});
  const auto keys = [](std::size_t count) { return std::vector(count, std::string(200, 'k')); };
  EXPECT_THAT(refusal({.keys = keys(1000)}).reason, HasSubstr("limit of 100000 bytes"));
  EXPECT_FALSE(call({.keys = keys(300)}).end);
  EXPECT_FALSE(call({.keys = keys(300)}).end);
}

// The sanitizers' own checks need descriptors.
#ifndef __SANITIZE_ADDRESS__
TEST_F(service, a_want_of_descriptors_is_only_for_now) {
  open();
  EXPECT_FALSE(call().end);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{3, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const std::optional<link::End> end = call().end;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_EQ(end.value().cause, Cause::unavailable);
  EXPECT_THAT(end.value().reason, HasSubstr("descriptor limit"));
  EXPECT_FALSE(call().end);
}

TEST_F(service, so_is_the_engines_refusal_of_what_it_keeps_for_its_journal) {
  open();
  EXPECT_FALSE(call().end);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  std::string reasons;
  for (rlimit few{3, usual.rlim_max};; few.rlim_cur += 2) {
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    const std::optional<link::End> end = call({.from = Position::earliest()}).end;
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    if (!end) break;
    ASSERT_EQ(end->cause, Cause::unavailable) << end->reason;
    reasons += end->reason;
  }
  EXPECT_THAT(reasons, HasSubstr("the engine has reached its descriptor limit"));
}
#endif

TEST_F(service, garbage_is_counted_and_not_answered) {
  open();
  port::SimulatedPort stranger(simulation, one);
  const std::vector<port::Outgoing> burst(40, {as_bytes("not the link's"), gateway_address});
  stranger.send(burst);
  run_until([&] { return stat().counters["link_garbage"] == burst.size(); });
  EXPECT_TRUE(stranger.receive().empty());
}

TEST_F(service, a_receiver_that_falls_silent_is_uncounted_and_then_forgotten) {
  open();
  call();
  EXPECT_EQ(gateway->load(stream_name).subscribers, 1U);
  const link::Instant since = simulation.now();
  run_until([&] { return gateway->load(stream_name).subscribers == 0; });
  EXPECT_LT(simulation.now() - since, 2500ms);
  simulation.advance(5s);
  run_until([&] { return simulation.advance(20ms), stat().subscribers.empty(); });
  simulation.advance(5s);
  run_until([&] { return !gateway->wakeup().within; });
}

TEST_F(service, history_that_a_relay_lacks_is_redirected_upstream) {
  open({}, {}, {.segment_bytes = segment_bytes_min, .retain = {.count = 1000}});
  const TimeNs before = stream->last_time();
  for (int burst = 0; burst < 150; ++burst) publish(*stream, 1000);
  run_until([&] { return read_range(stream_name, scratch.path()).first_seq > 100'000; });
  EXPECT_TRUE(call({.keys = {"k1"}, .from = Position::sequence(5)}).was_told(Event::Kind::gap));

  gateway->set_upstream(stream_name, {.addresses = {one, another}});
  for (const Position& from :
       {Position::sequence(5), Position::earliest(), Position::time(before)}) {
    const Caller& caller = call({.from = from});
    EXPECT_EQ(caller.end.value().cause, Cause::history);
    EXPECT_EQ(caller.end.value().addresses, (Addresses{one, another}));
    EXPECT_GT(caller.end.value().holds_from, 100'000U);
    // It may have been told its start, if the replay was slow to find the gap.
    EXPECT_TRUE(!caller.was_told(Event::Kind::gap) && caller.sequences.empty());
  }
  EXPECT_EQ(stat().counters["link_redirects"], 3U);
  EXPECT_EQ(call({.from = Position::sequence(149'999)}).sequences.size(), 2U);
  EXPECT_TRUE(
      call(
          {.keys = {"k1"}, .from = Position::sequence(5), .no_redirect_before = link::sequence_max})
          .was_told(Event::Kind::gap));
}

TEST_F(service, a_relay_is_welcomed_unless_it_is_upstream) {
  open();
  fanwire::check(stream->batch().begin_source("session", 100));
  fanwire::check(stream->batch().note("colour", "green"));
  publish(*stream, 10);
  gateway->set_upstream(stream_name, {.path = {11, 12}});
  gateway->set_upstream("awaited", {.path = {13}});
  EXPECT_EQ(refusal({.relay = 11}).cause, Cause::loop);
  EXPECT_EQ(refusal({.stream = "other", .relay = gateway->id()}).cause, Cause::loop);
  EXPECT_EQ(refusal({.stream = "awaited", .relay = 13}).cause, Cause::loop);

  const Caller& relay = call({.from = Position::sequence(6), .controls = true, .relay = 13});
  const link::Welcome welcome = relay.welcome.value();
  EXPECT_EQ(welcome.stream_id, stream->id());
  EXPECT_EQ(welcome.path, (std::vector<std::uint64_t>{11, 12, gateway->id()}));
  EXPECT_EQ(welcome.range.last_seq, 10U);
  EXPECT_EQ(welcome.notes.at("colour"), "green");
  EXPECT_EQ(relay.source, "session:105");
  EXPECT_EQ(gateway->load(stream_name).relays, 1U);

  gateway->set_upstream(stream_name, {.cut_off = true});
  const link::Standing& standing = relay.receiver.standing();
  run_callers_until([&] { return standing.cut_off; });
}

TEST_F(service, subscribers_are_moved_then_drained_then_ended) {
  open();
  const Caller& relay = call({.relay = 7});
  const Caller& first = call();
  const Caller& second = call();
  const auto leaving = [&] {
    return std::ranges::count_if(callers,
                                 [](const Caller& each) { return each.receiver.standing().leave; });
  };
  gateway->move_subscribers(stream_name, {one});
  run_callers_until([&] { return leaving() == 1; });
  EXPECT_EQ(gateway->load(stream_name).subscribers, 1U);
  gateway->move_subscribers(stream_name, {another, another});
  run_callers_until([&] { return leaving() == 2; });
  EXPECT_NE(first.receiver.standing().addresses, second.receiver.standing().addresses);
  EXPECT_FALSE(relay.receiver.standing().leave);

  gateway->drain(stream_name, {one});
  publish(*stream, 5);
  run_callers_until([&] { return leaving() == 3 && first.sequences.size() == 5; });
  const link::End late = refusal();
  EXPECT_EQ(late.cause, Cause::draining);
  EXPECT_EQ(late.addresses, Addresses{one});

  gateway->remove(stream_name);
  engine.close(*stream);
  run_callers_until([&] { return relay.end && first.end && second.end; });
  EXPECT_EQ(first.end->cause, Cause::unavailable);
  EXPECT_EQ(refusal().cause, Cause::unknown_stream);

  gateway->add(engine.open(stream_name, {.segment_bytes = segment_bytes_min}));
  Caller& again = call({.from = Position::earliest()});
  EXPECT_EQ(again.sequences.size(), 5U);
  gateway.reset();
  again.step(simulation.now());
  EXPECT_EQ(again.end.value().cause, Cause::unavailable);
}

}  // namespace
}  // namespace fanwire::gateway::testing
