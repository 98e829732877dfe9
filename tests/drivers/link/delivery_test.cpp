// What travels over a link, and what it costs.
#include "fanwire/subscriber.hpp"
#include "link/codec.hpp"
#include "link/wire.hpp"
#include "rig.hpp"

namespace fanwire::link::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Bookmark bookmark{1, 2, {3, 4}, {5, 6}, 7, 8};

/// A rig whose stream stays open once its messages are delivered.
struct LinkDelivery : testing::Test, Rig {
  LinkDelivery() {
    server.finishes = false;
    server.history = server.count = 10;
  }
};

TEST_F(LinkDelivery, a_replay_is_compact_in_equal_datagrams_with_few_acks) {
  server.finishes = true;
  server.history = server.count = 300'000;
  std::map<std::size_t, std::uint64_t> sizes;
  down.drops = [&](Bytes datagram) {
    ++sizes[datagram.size()];
    return false;
  };
  run();
  ASSERT_TRUE(delivered());
  const SenderCounters& counters = server.sender->counters();
  EXPECT_LT(counters.bytes, server.count * 47);
  EXPECT_GT(sizes[1472], counters.datagrams * 9 / 10);
  EXPECT_LT(counters.acks, counters.datagrams / 30);
  EXPECT_EQ(counters.repairs, 0);
  EXPECT_EQ(client.key_texts, server.journal.shape().keys);
}

TEST_F(LinkDelivery, a_live_message_goes_without_waiting) {
  server.history = 0;
  server.count = 1000;
  server.live_interval = 10ms;
  run(10ms + 60us);
  for (std::uint64_t message = 1; message < 100; ++message) {
    ASSERT_EQ(client.messages, message);
    run(10ms);
  }
  EXPECT_EQ(server.journal.reads, 0);
}

TEST_F(LinkDelivery, a_heartbeat_exposes_a_lost_tail) {
  server.count = 11;
  server.live_interval = 1s;
  run(999ms);
  down.drops = [dropped = false](Bytes datagram) mutable {
    return wire::read_header(datagram)->type() == wire::data && !std::exchange(dropped, true);
  };
  run(10ms);
  EXPECT_EQ(client.messages, 11);
  EXPECT_EQ(server.sender->counters().repairs, 1);
}

TEST_F(LinkDelivery, one_nak_repairs_several_holes) {
  set_faults({.delay = 10ms});
  server.history = server.count = 600;
  down.drops = [count = 0](Bytes datagram) mutable {
    if (wire::read_header(datagram)->type() != wire::data) return false;
    ++count;
    return count < 15 && count % 3 == 0;
  };
  run(1s);
  EXPECT_EQ(client.messages, 600);
  EXPECT_EQ(server.sender->counters().repairs, 4);
  EXPECT_EQ(client.receiver->counters().missed, 4);
}

TEST_F(LinkDelivery, a_quiet_key_still_moves_the_bookmark) {
  server.journal = Journal({.keys = 100'000});
  server.count = 500;
  client.keys.emplace();
  run(1s);
  EXPECT_EQ(client.messages, 0);
  EXPECT_EQ(client.next, 501);
  EXPECT_EQ(client.receiver->last_seq(), 500);
}

TEST_F(LinkDelivery, a_receiver_that_does_not_read_holds_the_sender_to_its_window) {
  server.finishes = true;
  server.history = server.count = 50'000;
  client.options.window_datagrams = 64;
  client.paused_until = now() + 60s;
  run(59s);
  EXPECT_EQ(server.sender->counters().datagrams, 64);
  EXPECT_GT(server.sender->unacknowledged_from().value_or(2000), 1900);
  EXPECT_LT(run(), 1100ms);
  EXPECT_TRUE(delivered());
}

TEST_F(LinkDelivery, a_sender_stays_small_with_a_million_and_a_half_keys) {
  server.finishes = true;
  server.journal = Journal({.keys = 1'500'000});
  server.history = server.count = 300'000;
  set_faults({.loss = 0.01, .delay = 2ms});
  run(10ms);
  while (!client.end) {
    ASSERT_LT(server.sender->memory_bytes(), 122 << 10);
    run(2ms);
  }
  EXPECT_TRUE(delivered());
}

TEST_F(LinkDelivery, a_large_overshoot_is_kept_and_its_memory_given_back) {
  server.journal = Journal({.keys = 2});
  server.burst_max = server.history = server.count = 400'000;
  client.keys.emplace();
  std::size_t most = 0;
  for (int turn = 0; turn < 200; ++turn) {
    run(1ms);
    most = std::max(most, server.sender->memory_bytes());
  }
  EXPECT_EQ(client.next, server.count + 1);
  EXPECT_EQ(client.faults, 0);
  EXPECT_GT(most, 150 << 10);
  EXPECT_LT(server.sender->memory_bytes(), 122 << 10);
}

TEST_F(LinkDelivery, a_whole_request_of_100000_keys_crosses_a_bad_path) {
  Subscribe asked{.stream = "s",
                  .name = "n",
                  .prefixes = {"A", ""},
                  .from = Position::source("session", 9),
                  .resume = bookmark,
                  .until = Position::time(-5),
                  .speed = 1.5,
                  .on_lag = OnLag::conflate,
                  .controls = true,
                  .no_redirect_before = 77,
                  .relay = 77};
  for (std::uint32_t id = 0; id < 100'000; ++id) asked.keys.push_back(key_text(id));
  client.first_ask = asked;
  share_secret();
  set_faults({.loss = 0.3, .duplication = 0.1, .delay = 125ms, .jitter = 20ms});
  std::optional<Subscribe> got;
  server.on_ask = [&](const Ask& ask, Instant at) {
    got = std::get<Subscribe>(ask);
    server.sender->add(End{}, at, server.out);
  };
  EXPECT_LT(run(), 40s);
  ASSERT_TRUE(got);
  const auto all = [](const Subscribe& ask) {
    return std::tie(ask.stream, ask.name, ask.keys, ask.prefixes, ask.everything, ask.from.kind,
                    ask.from.value, ask.from.source_name, ask.resume, ask.until->kind,
                    ask.until->at, ask.speed, ask.on_lag, ask.controls, ask.no_redirect_before,
                    ask.relay);
  };
  EXPECT_TRUE(all(*got) == all(asked));
}

TEST(LinkAsk, one_past_a_limit_is_refused_at_once) {
  const auto refusal = [](const Ask& ask, const char* text) {
    EXPECT_THAT([&] { AskWriter().add(ask); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  refusal(Subscribe{.keys = std::vector<std::string>(ask_keys_max), .prefixes = {"A"}}, "1000000");
  refusal(KeyChange{.texts = {std::string(256, 'k')}}, "255 bytes");
  refusal(KeyChange{.texts = std::vector(140'000, std::string(255, 'k'))}, "32 MiB");
  const std::string long_text(1025, 'x');
  for (const Ask& ask : {Ask(Subscribe{.stream = long_text}), Ask(Subscribe{.name = long_text}),
                         Ask(Subscribe{.from = Position::source(long_text, 1)}),
                         Ask(Query{long_text}), Ask(Query{"s", long_text})}) {
    refusal(ask, "1024 bytes");
  }
  refusal(Subscribe{.speed = std::nan("")}, "speed");
}

TEST_F(LinkDelivery, an_ask_out_of_turn_is_refused) {
  client.first_ask = KeyChange{};
  run(1s);
  ASSERT_TRUE(client.end);
  EXPECT_EQ(client.end->cause, End::Cause::refused);
  EXPECT_THAT(client.end->reason, HasSubstr("out of turn"));
}

TEST_F(LinkDelivery, a_long_answer_arrives_whole) {
  std::string answer;
  for (int number = 0; number < 400'000; ++number) answer += std::to_string(number);
  set_faults({.loss = 0.1, .delay = 1ms});
  client.first_ask = Query{"s", "stat"};
  server.on_ask = [&](const Ask& ask, Instant at) {
    EXPECT_EQ(std::get<Query>(ask).question, "stat");
    server.sender->add(Answer{answer}, at, server.out);
    server.sender->add(End{}, at, server.out);
  };
  std::string got;
  client.watch = [&](const Notice& notice) {
    if (const auto* whole = std::get_if<Answer>(&notice)) got = whole->bytes;
  };
  run();
  EXPECT_TRUE(got == answer);
}

TEST_F(LinkDelivery, welcomes_events_controls_and_redirects_arrive_whole_and_in_order) {
  const std::string value(5000, 'v');
  const std::vector<Notice> notices{
      Welcome{9, {1, 2, 3, 4, 5, {{6, 1}, {7, 2}}}, 8, {{"a", "b"}, {"c", ""}}, {1, 2}},
      Event{.kind = Event::Kind::gap,
            .sequence = 3,
            .gap = {Gap::Cause::removed, 4, 5},
            .time = 6,
            .bookmark = bookmark},
      Event{.kind = Event::Kind::control, .control = {Control::Kind::note, "name", value, 7}},
      Event{
          .kind = Event::Kind::failed, .reason = "cut", .refused = BookmarkRefused::Cause::forked},
      End{End::Cause::history, "too old", {server_address, client_address}, 8}};
  client.first_ask = Subscribe{};
  server.on_ask = [&](const Ask&, Instant at) {
    for (const Notice& notice : notices) server.sender->add(notice, at, server.out);
  };
  std::size_t count = 0;
  client.watch = [&](const Notice& notice) {
    EXPECT_EQ(encode(notice), encode(notices.at(count++)));
    if (count == 1) {
      EXPECT_EQ(std::get<Welcome>(notice).range.epochs.at(1), (Epoch{7, 2}));
      EXPECT_EQ(std::get<Welcome>(notice).notes.at("a"), "b");
    } else if (count == 2) {
      EXPECT_EQ(std::get<Event>(notice).bookmark, bookmark);
      EXPECT_EQ(std::get<Event>(notice).gap.count, 5);
    } else if (count == 3) {
      EXPECT_EQ(std::get<Event>(notice).control.value, value);
    } else if (count == 4) {
      EXPECT_EQ(std::get<Event>(notice).refused, BookmarkRefused::Cause::forked);
    }
  };
  run(1s);
  EXPECT_EQ(count, notices.size());
  EXPECT_THAT(client.end.value().addresses, testing::ElementsAre(server_address, client_address));
}

TEST_F(LinkDelivery, a_standing_overtakes_the_backlog_and_fits_the_smallest_datagram) {
  server.history = server.count = 100'000;
  client.options.datagram_bytes_max = datagram_bytes_min;
  client.paused_until = never;
  share_secret();
  run(1s);
  Standing standing{true, true, std::vector(20, client_address), {}};
  for (std::uint64_t node = 1; node <= 40; ++node) standing.path.push_back(node);
  server.sender->add(standing, now(), server.out);
  run(1ms);
  const Standing& told = client.receiver->standing();
  EXPECT_TRUE(told.cut_off && told.leave);
  EXPECT_EQ(told.addresses.size(), addresses_max);
  ASSERT_EQ(told.path.size(), path_nodes_max);
  EXPECT_EQ(told.path.back(), 40);
}

TEST_F(LinkDelivery, a_close_reaches_the_sender_at_once) {
  run(1s);
  client.receiver->close();
  client.receiver->flush(now(), client.out);
  client.out.send();
  simulation.advance(1ms);
  server.turn(now());
  EXPECT_EQ(server.sender->ended().value().cause, End::Cause::finished);
  EXPECT_EQ(server.sender->next_deadline(), never);
  EXPECT_EQ(client.receiver->next_deadline(), never);
  EXPECT_EQ(server.acceptor->counters().garbage, 0);
}

TEST_F(LinkDelivery, an_idle_link_costs_a_dozen_datagrams_a_second) {
  run(1s);
  int datagrams = 0;
  up.drops = down.drops = [&](Bytes) { return ++datagrams < 0; };
  run(10s);
  EXPECT_NEAR(datagrams, 120, 2);
}

}  // namespace
}  // namespace fanwire::link::test
