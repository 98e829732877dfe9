// The state machines of both outputs, on a made-up clock.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "feed/framings.hpp"
#include "out/mold_downstream.hpp"
#include "out/request_gate.hpp"
#include "out/soup_dialogue.hpp"

namespace fanwire::out {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using feed::mold::session_name;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Instant start{1000h};

class Downstream : public testing::Test, public PacketSink {
 protected:
  std::byte* slot() override { return slot_.data(); }
  void push(std::size_t size, std::uint16_t messages) override {
    feed::Packet packet;
    ASSERT_TRUE(feed::parse_packet(std::span(slot_).first(size), packet));
    EXPECT_EQ(packet.count, messages);
    sent_.push_back(fmt::format("{} {} {}", text_of(feed::mold::read_header(slot_.data()).session),
                                packet.first,
                                packet.ends_session ? "end" : std::to_string(packet.count)));
  }
  void refuse(const Place& place, std::size_t /*size*/) override {
    sent_.push_back(fmt::format("refused {}", place.number));
  }

  void take(std::size_t size, int times = 1) {
    const std::string payload(size, 'x');
    for (int time = 0; time < times; ++time)
      machine.take({.payload = as_bytes(payload), .names = {}});
  }
  std::vector<std::string> pause(Duration at, bool ended = false) {
    machine.on_pause(start + at, ended);
    return std::exchange(sent_, {});
  }

  MoldDownstream machine{*this, 100, 1s, Place{session_name("A"), 7}};

 private:
  std::vector<std::byte> slot_ = std::vector<std::byte>(100);
  std::vector<std::string> sent_;
};

TEST_F(Downstream, fills_packets_to_the_last_byte_and_sends_the_rest_at_a_pause) {
  take(18, 9);
  EXPECT_THAT(pause(0s), ElementsAre("A 7 4", "A 11 4", "A 15 1"));
  take(0, 41);
  EXPECT_THAT(pause(0s), ElementsAre("A 16 40", "A 56 1"));
}

TEST_F(Downstream, beats_at_the_start_and_after_each_silent_second) {
  EXPECT_THAT(pause(0s), ElementsAre("A 7 0"));
  EXPECT_THAT(pause(999ms), IsEmpty());
  take(1);
  EXPECT_THAT(pause(1500ms), ElementsAre("A 7 1"));
  EXPECT_EQ(machine.next_deadline(), start + 2500ms);
  EXPECT_THAT(pause(2499ms), IsEmpty());
  EXPECT_THAT(pause(2500ms), ElementsAre("A 8 0"));
}

TEST_F(Downstream, a_hole_ends_the_packet_and_is_shown_at_once) {
  take(1, 2);
  machine.jump({session_name("A"), 20});
  take(1);
  machine.jump({session_name("A"), 30});
  EXPECT_THAT(pause(0s), ElementsAre("A 7 2", "A 20 1", "A 30 0"));
}

TEST_F(Downstream, a_message_that_no_packet_holds_leaves_a_hole) {
  take(78);
  take(79);
  take(1);
  EXPECT_THAT(pause(0s), ElementsAre("A 7 1", "refused 8", "A 9 1"));
}

TEST_F(Downstream, the_end_takes_over_from_heartbeats) {
  take(1);
  EXPECT_THAT(pause(0s, true), ElementsAre("A 7 1", "A 8 end", "A 8 end", "A 8 end"));
  EXPECT_THAT(pause(500ms, true), IsEmpty());
  EXPECT_THAT(pause(1s, true), ElementsAre("A 8 end"));
  machine.jump({session_name("B"), 1});
  EXPECT_THAT(pause(1s), ElementsAre("B 1 0"));
}

TEST_F(Downstream, an_end_comes_between_its_session_and_the_next) {
  take(1);
  machine.end();
  machine.jump({session_name("B"), 1});
  take(1);
  EXPECT_THAT(pause(0s), ElementsAre("A 7 1", "A 8 end", "A 8 end", "A 8 end", "B 1 1"));
}

TEST_F(Downstream, is_silent_until_there_is_a_session) {
  MoldDownstream waiting(*this, 100, 1s, std::nullopt);
  waiting.on_pause(start, true);
  EXPECT_EQ(waiting.next_deadline(), never);
  EXPECT_THAT(pause(0s), ElementsAre("A 7 0"));
}

using Verdict = RequestGate::Verdict;

constexpr port::Endpoint client{0xC000'0205, 4000};  // 192.0.2.5

RequestGate gate_of(std::uint32_t rate) {
  return RequestGate({.allowed = {{0xC000'0201, 24}}, .answers_per_second = rate});
}

Verdict ask(RequestGate& gate, Instant now, port::Endpoint source = client,
            std::uint64_t number = 1, std::uint16_t count = 1, std::size_t size = 20) {
  std::array<std::byte, 21> datagram = {};
  feed::mold::write_header(datagram.data(), {session_name("A"), number, count});
  return gate.on_datagram(std::span(datagram).first(size), source, now);
}

TEST(RequestGate, passes_requests_on_in_order) {
  RequestGate gate = gate_of(1000);
  for (std::uint64_t number = 1; number <= 9; ++number) {
    EXPECT_EQ(ask(gate, start, client, number, 0xFFFE), Verdict::taken);
  }
  for (std::uint64_t number = 1; number <= 9; ++number) {
    const Request request = gate.take(start).value();
    EXPECT_EQ(request.wanted.number, number);
    EXPECT_EQ(request.wanted.count, 0xFFFE);
    EXPECT_EQ(request.client, client);
  }
  EXPECT_EQ(gate.next_deadline(), never);
}

TEST(RequestGate, drops_strangers_and_malformed_requests) {
  RequestGate gate = gate_of(1000);
  EXPECT_EQ(ask(gate, start, {0xC000'0305, 4000}), Verdict::refused);
  EXPECT_EQ(ask(gate, start, {client.address, 0}), Verdict::refused);
  EXPECT_EQ(ask(gate, start, client, 0), Verdict::malformed);
  EXPECT_EQ(ask(gate, start, client, 1, 0), Verdict::malformed);
  for (const std::size_t size : {0U, 19U, 21U}) {
    EXPECT_EQ(ask(gate, start, client, 1, 1, size), Verdict::malformed);
  }
  EXPECT_FALSE(gate.take(start + 1h));

  RequestGate open({.allowed = {{0, 0}}});
  EXPECT_EQ(ask(open, start, {0xE9FC'0001, 4000}), Verdict::refused);
  EXPECT_EQ(ask(open, start), Verdict::taken);
}

TEST(RequestGate, a_flood_gets_the_rate_and_starves_nobody) {
  RequestGate gate = gate_of(1000);
  int answers = 0;
  for (Instant now = start; now < start + 2s; now += 50us) {
    static_cast<void>(ask(gate, now));
    while (gate.take(now)) ++answers;
  }
  EXPECT_NEAR(answers, 2100, 2);
  EXPECT_EQ(ask(gate, start + 2s, {client.address + 1, 4000}), Verdict::taken);
}

TEST(RequestGate, all_addresses_together_get_ten_times_the_rate) {
  RequestGate gate = gate_of(100);
  int answers = 0;
  std::uint32_t host = 0;
  for (Instant now = start; now < start + 2s; now += 50us) {
    static_cast<void>(ask(gate, now, {0xC000'0200 + host++ % 256, 4000}));
    while (gate.take(now)) ++answers;
  }
  EXPECT_NEAR(answers, 2100, 2);
}

TEST(RequestGate, a_client_that_waits_for_each_answer_is_paced_and_never_dropped) {
  for (const std::uint32_t rate : {1U, 50U, 10'000U}) {
    RequestGate gate = gate_of(rate);
    Instant now = start;
    for (std::uint32_t request = 0; request <= 3 * rate; ++request) {
      ASSERT_EQ(ask(gate, now), Verdict::taken);
      now = gate.next_deadline();
      ASSERT_TRUE(gate.take(now));
    }
    EXPECT_EQ(now, start + 3s - RequestGate::burst);
  }
}

TEST(RequestGate, an_address_whose_requests_all_need_a_seek_gets_half_of_the_time) {
  RequestGate gate = gate_of(10'000);
  constexpr Duration seek = 1ms;
  Duration spent{};
  Instant now = start;
  for (Instant sent = start; now < start + 10s; now += 10us) {
    for (; sent <= now; sent += 200us) static_cast<void>(ask(gate, now));
    const Instant turn = now;
    for (; gate.take(turn); now += seek, spent += seek) gate.charge(client, seek, now);
    ASSERT_LT(now - turn, 70ms);
  }
  EXPECT_LT(spent, 5100ms);
  EXPECT_GT(spent, 2s);
  EXPECT_GT(gate.limited(), 40'000U);
}

using State = SoupDialogue::State;

const std::string login = feed::soup::login_request({{"user", "secret"}, {"A", 42}});

State state_after(const std::string& bytes) {
  SoupDialogue dialogue({}, start);
  dialogue.on_bytes(as_bytes(bytes), start);
  return dialogue.state();
}

TEST(SoupDialogue, takes_packets_however_they_are_split) {
  const std::string said = "\0\3+hi"s + login + "\0\1R\xFF\xFFU"s + std::string(0xFFFE, 'u');
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    SoupDialogue dialogue({}, start);
    for (Bytes rest = as_bytes(said); !rest.empty();) {
      const std::size_t most = rest.size() > 0xFFF0 ? 5 : 9000;
      const std::size_t size = std::min<std::size_t>(rest.size(), 1 + random() % most);
      dialogue.on_bytes(rest.first(size), start);
      rest = rest.subspan(size);
    }
    ASSERT_EQ(dialogue.state(), State::has_login) << "seed " << seed;
    EXPECT_EQ(dialogue.login().credentials.password, "secret");
    EXPECT_EQ(dialogue.login().place.number, 42U);
    dialogue.on_bytes(as_bytes("\0\1O"s), start);
    EXPECT_EQ(dialogue.state(), State::left);
  }
}

TEST(SoupDialogue, ends_at_a_malformed_packet) {
  std::string bad_number = login;
  bad_number.back() = 'x';
  for (const std::string& bytes : {"\0\0"s, "GET"s, "\0\2Lx"s, "\0\2Ux"s, bad_number, login + login,
                                   login + "\0\2Rx"s, login + "\0\1S"s}) {
    EXPECT_EQ(state_after(bytes), State::malformed) << testing::PrintToString(bytes);
  }
}

TEST(SoupDialogue, only_a_login_lifts_the_first_time_limit) {
  SoupDialogue dialogue({}, start);
  dialogue.on_bytes(as_bytes("\0\1R"s), start + 29s);
  dialogue.on_timer(start + 29s);
  EXPECT_EQ(dialogue.state(), State::awaiting_login);
  dialogue.on_timer(start + 30s);
  EXPECT_EQ(dialogue.state(), State::timed_out);
}

TEST(SoupDialogue, any_packet_is_a_sign_of_life) {
  SoupDialogue dialogue({}, start);
  dialogue.on_bytes(as_bytes(login), start);
  dialogue.on_bytes(as_bytes("\0\1+"s), start + 14s);
  dialogue.on_timer(start + 28s);
  EXPECT_EQ(dialogue.state(), State::has_login);
  dialogue.on_timer(start + 29s);
  EXPECT_EQ(dialogue.state(), State::timed_out);
}

TEST(SessionName, differs_with_the_epoch) {
  EXPECT_EQ(text_of(session_of({0, 1})), "0000000000");
  EXPECT_EQ(text_of(session_of({36 * 35 + 10, 1})), "AZ00000000");
}

}  // namespace
}  // namespace fanwire::out
