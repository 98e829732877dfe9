// Each way in which a link can fail is named, and soon.
#include "link/codec.hpp"
#include "link/wire.hpp"
#include "rig.hpp"

namespace fanwire::link::test {
namespace {

using Cause = End::Cause;

struct LinkFailure : testing::Test, Rig {
  LinkFailure() { server.finishes = false; }

  void expect_end(Cause cause, const char* words, Duration within) {
    run(within);
    ASSERT_TRUE(client.end);
    EXPECT_EQ(client.end->cause, cause);
    EXPECT_THAT(client.end->reason, testing::HasSubstr(words));
    EXPECT_EQ(client.faults, 0);
  }
};

TEST_F(LinkFailure, wrong_secret) {
  share_secret();
  client.options.secret = Key::from("another synthetic secret");
  expect_end(Cause::wrong_secret, "wrong secret: 10.0.0.1:7000", 300ms);
  EXPECT_GT(server.acceptor->counters().wrong_secrets, 0);
  EXPECT_FALSE(server.sender);
}

TEST_F(LinkFailure, secret_only_at_the_sender) {
  server.secret = Key::from("a synthetic secret");
  expect_end(Cause::secret_needed, "needs a secret", 300ms);
}

TEST_F(LinkFailure, secret_only_at_the_receiver) {
  client.options.secret = Key::from("a synthetic secret");
  expect_end(Cause::secret_unwanted, "has none", 300ms);
}

TEST_F(LinkFailure, another_version) {
  // Each end sees the other as version 9.
  up.drops = down.drops = [](Bytes datagram) {
    const_cast<std::byte&>(datagram[2]) = std::byte{9};
    return false;
  };
  expect_end(Cause::other_version, "speaks version 9", 300ms);
  EXPECT_GT(server.acceptor->counters().other_versions, 0);
}

TEST_F(LinkFailure, unknown_stream_in_words_that_stay_text) {
  server.on_ask = [&](const Ask&, Instant at) {
    server.sender->add(End{Cause::unknown_stream, "no stream \x1B[2J\n\xC2\x9B\xC3\xA9"}, at,
                       server.out);
  };
  expect_end(Cause::unknown_stream, "no stream ?[2J???\xC3\xA9", 1ms);
}

TEST_F(LinkFailure, a_name_that_is_longer_than_a_journal_holds) {
  const auto source = [name = std::string(key_bytes_max + 1, 's')](std::size_t size) {
    const std::string_view part = std::string_view(name).substr(0, size);
    return Event{.kind = Event::Kind::control, .control = {.name = part}};
  };
  EXPECT_TRUE(decode_notice(as_bytes(encode(Notice(source(key_bytes_max))))));
  server.on_ask = [&](const Ask&, Instant at) {
    server.sender->add(source(key_bytes_max + 1), at, server.out);
  };
  expect_end(Cause::violation, "sent malformed data", 1ms);
}

TEST_F(LinkFailure, unreachable_host) {
  up.faults.loss = 1;
  expect_end(Cause::unreachable, "10.0.0.1:7000 is unreachable", 4100ms);
}

TEST_F(LinkFailure, large_datagrams_dropped_from_the_start_of_a_quiet_stream) {
  server.history = server.count = 0;
  down.drops = [](Bytes datagram) { return datagram.size() > 1400; };
  expect_end(Cause::large_datagrams, "drops large datagrams", 2500ms);
  simulation.advance(1ms);
  server.turn(now());
  EXPECT_EQ(server.sender->ended().value().cause, Cause::large_datagrams);
}

TEST_F(LinkFailure, large_datagrams_dropped_in_the_middle_of_a_replay_on_a_long_path) {
  server.history = server.count = 1'000'000'000;
  set_faults({.loss = 0.1, .delay = 125ms});
  run(3s);
  ASSERT_GT(client.messages, 0);
  down.drops = [](Bytes datagram) { return datagram.size() > 1400; };
  expect_end(Cause::large_datagrams, "MTU is 1500", 6s);
}

TEST_F(LinkFailure, a_narrow_path_works_with_smaller_datagrams) {
  server.finishes = true;
  up.drops = down.drops = [](Bytes datagram) { return datagram.size() > datagram_bytes_min; };
  client.options.datagram_bytes_max = datagram_bytes_min;
  run(1s);
  EXPECT_TRUE(delivered());
}

TEST_F(LinkFailure, each_end_notices_that_the_other_is_dead) {
  client.options.silence_timeout = 300ms;
  run(1s);
  set_faults({.loss = 1});
  expect_end(Cause::silent, "silent for 0.3 s", 301ms);
  simulation.advance(10s);
  server.turn(now());
  EXPECT_EQ(server.sender->ended().value().cause, Cause::silent);
}

TEST_F(LinkFailure, a_long_and_lossy_path_is_not_silence) {
  client.options.silence_timeout = 300ms;
  set_faults({.loss = 0.01, .delay = 125ms});
  run(120s);
  EXPECT_FALSE(client.end);
  EXPECT_EQ(client.messages, server.count);
}

TEST_F(LinkFailure, a_receiver_that_was_stopped_does_not_blame_the_sender) {
  run(1s);
  simulation.advance(6s);
  client.turn(now());
  run(1s);
  EXPECT_FALSE(client.end);
}

TEST_F(LinkFailure, a_restarted_sender_is_noticed_before_the_timeout) {
  share_secret();
  run(1s);
  server.sender.reset();
  server.acceptor.reset();
  expect_end(Cause::forgotten, "restarted", 240ms);
}

TEST_F(LinkFailure, a_shutdown_is_told_after_what_had_arrived) {
  client.paused_until = now() + 2s;
  run(1s);
  server.sender->abort({Cause::unavailable, "shutting down" + std::string(1000, '.')}, server.out);
  expect_end(Cause::unavailable, "shutting down", 1100ms);
  EXPECT_EQ(client.messages, server.count);
}

TEST_F(LinkFailure, a_repair_that_the_journal_cannot_give_is_never_skipped) {
  server.journal.removed_before = 500;
  down.drops = [count = 0](Bytes datagram) mutable {
    return wire::read_header(datagram)->type() == wire::data && ++count == 3;
  };
  expect_end(Cause::unavailable, "no longer holds", 1s);
  EXPECT_LT(client.messages, 100);
}

TEST_F(LinkFailure, heartbeats_without_the_data_that_they_announce_show_as_starving) {
  down.drops = [](Bytes datagram) { return wire::read_header(datagram)->type() == wire::data; };
  run(400ms);
  EXPECT_LT(client.receiver->of_use_until(), now() - 300ms);
  EXPECT_THAT(client.receiver->complaint(now(), 300ms), testing::HasSubstr("does not arrive"));
  down.drops = {};
  run(5s);
  EXPECT_GT(client.receiver->of_use_until(), now() - 300ms);
  EXPECT_EQ(client.messages, server.count);
  down.drops = [](Bytes) { return true; };
  run(400ms);
  EXPECT_LT(client.receiver->of_use_until(), now() - 300ms);
  EXPECT_EQ(client.receiver->complaint(now(), 300ms), "has gone silent");
}

}  // namespace
}  // namespace fanwire::link::test
