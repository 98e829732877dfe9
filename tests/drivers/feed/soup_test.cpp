#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <poll.h>

#include "base/fd.hpp"
#include "fanwire/inspect.hpp"
#include "feed/soup_client.hpp"
#include "feed/wire_session.hpp"
#include "fixtures.hpp"
#include "no_room.hpp"
#include "scratch_dir.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;

std::string packet(char type, const std::string& payload = "") { return blocks({type + payload}); }

std::string place(const std::string& session, std::uint64_t number) {
  const std::string digits = std::to_string(number);
  return std::string(10 - session.size(), ' ') + session + std::string(20 - digits.size(), ' ') +
         digits;
}

std::string login(const std::string& session, std::uint64_t number) {
  return packet('L', "me    secret    " + place(session, number));
}

std::string accepted(const std::string& session, std::uint64_t number) {
  return packet('A', place(session, number));
}

std::string data(std::uint64_t first, std::uint64_t last) {
  std::string bytes;
  for (const std::string& message : numbered(first, last)) bytes += packet('S', message);
  return bytes;
}

TEST(Soup, logins_are_read_with_any_padding) {
  const auto parse = [](const std::string& fields) {
    return soup::parse_login_request(as_bytes("Me      SECRET  " + fields));
  };
  for (const std::string& fields :
       {place("DAY", 42), padded("DAY", 10) + padded("42", 20), place("DAY", 42) + " 1000"}) {
    const auto got = parse(fields);
    ASSERT_TRUE(got) << fields;
    EXPECT_TRUE(soup::matches(got->credentials, {"me", "secret"}));
    EXPECT_FALSE(soup::matches(got->credentials, {"me", "secrets"}));
    EXPECT_EQ(got->place.session, "DAY");
    EXPECT_EQ(got->place.number, 42U);
  }
  EXPECT_EQ(parse(padded("", 30))->place.number, 0U);
  EXPECT_EQ(parse(padded("", 10) + std::string(20, '9'))->place.number, ~0ULL);
  EXPECT_FALSE(parse(padded("", 10) + padded("-1", 20)));
  EXPECT_FALSE(parse(padded("", 10) + padded("4 2", 20)));
  EXPECT_FALSE(parse(padded("", 29)));
  EXPECT_EQ(soup::login_accepted({"DAY", 42}), accepted("DAY", 42));
  EXPECT_EQ(soup::login_rejected(soup::Rejection::no_such_session), packet('J', "S"));
}

class SoupClientTest : public ::testing::Test {
 protected:
  void SetUp() override { start(); }

  void start() {
    client.reset();
    engine.emplace(EngineOptions{.dir = dir.path(), .log = [](std::string_view) {}});
    stream = &engine->open("s", {.segment_bytes = segment_bytes_min});
    client.emplace(*stream, options);
  }

  /// Goes on to the client's next deadline, and returns what it then sends.
  std::string wait() {
    now = std::max(now, client->due());
    client->on_timer(now);
    std::string sent(as_text(client->output()));
    client->on_sent(sent.size());
    return sent;
  }

  void receive(std::string_view bytes, std::size_t piece = 1 << 20) {
    while (!bytes.empty() && client->is_connected()) {
      const std::size_t size = std::min({piece, bytes.size(), client->room().size()});
      std::memcpy(client->room().data(), bytes.data(), size);
      client->on_received(size, now);
      bytes.remove_prefix(size);
    }
  }

  [[nodiscard]] Contents contents() const { return read_stream("s", dir.path()); }
  [[nodiscard]] bool logged(std::string_view text) const { return log.find(text) != log.npos; }

  ScratchDir dir;
  Instant now = 1h;
  std::string log;
  int ends = 0;
  std::string started;
  SoupOptions options = {.credentials = {"me", "secret"},
                         .log = [this](std::string_view line) { log.append(line).append("\n"); },
                         .on_session_end = [this] { ++ends; },
                         .on_session_start =
                             [this](std::string_view source, std::uint64_t next) {
                               started = std::string(source) + ':' + std::to_string(next);
                             }};
  std::optional<Engine> engine;
  Stream* stream = nullptr;
  std::optional<SoupClient> client;
};

TEST_F(SoupClientTest, journals_keyed_messages_however_tcp_splits_them) {
  EXPECT_EQ(wait(), login("", 1));
  const Strings messages = {itch_add(1, "AAPL"), "", std::string(65'534, 'x'), itch_delete(1)};
  std::string bytes = packet('+', "hello") + accepted("DAY", 1);
  for (const std::string& each : messages) bytes += packet('S', each) + packet('H') + packet('U');
  receive(bytes, 1);
  EXPECT_EQ(contents().payloads, messages);
  EXPECT_EQ(contents().keys, (Strings{"AAPL", "", "", "AAPL"}));
}

TEST_F(SoupClientTest, beats_each_second_and_gives_up_on_a_silent_server) {
  wait();
  receive(accepted("DAY", 1) + data(1, 2));
  for (int second = 1; second < 15; ++second) ASSERT_EQ(wait(), packet('R'));
  EXPECT_EQ(wait(), "");
  EXPECT_EQ(now, 1h + 15s);
  EXPECT_FALSE(client->is_connected());
  EXPECT_EQ(wait(), login("DAY", 3));
  EXPECT_EQ(wait(), "");  // No heartbeat comes before the acceptance.
  EXPECT_FALSE(client->is_connected());
}

TEST_F(SoupClientTest, resumes_after_a_cut_and_a_restart_and_repeats_nothing) {
  wait();
  receive(accepted("DAY", 1) + data(1, 2) + data(3, 3).substr(0, 9));
  client->on_lost("cut", now);
  EXPECT_EQ(wait(), login("DAY", 3));
  receive(accepted("DAY", 3) + data(3, 4));
  start();
  EXPECT_EQ(wait(), login("DAY", 5));
  receive(accepted("DAY", 2) + data(2, 6));
  EXPECT_EQ(contents().payloads, numbered(1, 6));
  EXPECT_EQ(client->totals().duplicates, 3U);
}

TEST_F(SoupClientTest, an_acceptance_beyond_what_was_asked_for_is_a_gap) {
  wait();
  receive(accepted("DAY", 3) + data(3, 4));
  client->on_lost("cut", now);
  wait();
  receive(accepted("DAY", 9) + data(9, 9));
  EXPECT_EQ(contents().gaps, (Gaps{{1, 2}, {5, 4}}));
  EXPECT_EQ(started, "mold/DAY:9");
  start();
  EXPECT_EQ(wait(), login("DAY", 10));
}

TEST_F(SoupClientTest, after_the_end_it_takes_the_next_session_and_not_the_same_again) {
  wait();
  receive(accepted("DAY", 1) + data(1, 2) + packet('Z'));
  EXPECT_EQ(session_end(read_notes("s", dir.path()), "mold/DAY"), 3U);
  start();
  EXPECT_EQ(wait(), login("", 1));
  receive(accepted("DAY", 1) + data(1, 2));
  EXPECT_EQ(wait(), login("DAY", 3));
  receive(accepted("DAY", 3) + packet('Z'));
  EXPECT_EQ(wait(), login("", 1));
  receive(accepted("NEXT", 1) + data(3, 3));
  EXPECT_EQ(contents().payloads, numbered(1, 3));
  EXPECT_EQ(ends, 1);
}

TEST_F(SoupClientTest, a_session_that_the_server_has_left_is_logged_and_the_next_taken_whole) {
  wait();
  receive(accepted("DAY", 1) + data(1, 2));
  client->on_lost("cut", now);
  wait();
  receive(packet('J', "S"));
  EXPECT_TRUE(logged("does not have mold/DAY, so any messages from 3 on are lost")) << log;
  EXPECT_EQ(wait(), login("", 1));
  receive(accepted("TWO", 1) + data(3, 3));
  client->on_lost("cut", now);
  wait();
  receive(accepted("THREE", 2) + data(5, 5));
  EXPECT_EQ(wait(), login("THREE", 1));
  EXPECT_EQ(contents().payloads, numbered(1, 3));
}

TEST_F(SoupClientTest, failures_slow_it_down_and_are_logged_once) {
  for (const auto pause : {100ms, 200ms, 400ms, 800ms, 1600ms, 3200ms, 3200ms}) {
    wait();
    client->on_lost("refused", now);
    ASSERT_EQ(client->due() - now, pause);
  }
  wait();
  receive(packet('J', "A"));
  EXPECT_EQ(std::ranges::count(log, '\n'), 2) << log;
  EXPECT_TRUE(logged("check the username and password") && !logged("secret")) << log;
}

TEST_F(SoupClientTest, a_malformed_packet_costs_a_count_and_the_connection) {
  const std::string in = accepted("DAY", 1);
  const Strings bad = {big(0, 2),   data(1, 1),         packet('Z'),
                       packet('J'), accepted("DAY", 0), accepted("DAY", ~0ULL),
                       in + in,     in + packet('?'),   packet('A', "DAY")};
  for (const std::string& bytes : bad) {
    wait();
    receive(bytes + data(1, 1));
    ASSERT_FALSE(client->is_connected());
  }
  EXPECT_EQ(client->totals().malformed, bad.size());
  EXPECT_EQ(stream->last_sequence(), 0U);
}

TEST_F(SoupClientTest, on_a_full_disk_it_hangs_up_and_asks_again_from_there) {
  wait();
  receive(accepted("DAY", 1));
  {
    const NoRoom no_room;
    const std::string large = packet('S', std::string(60'000, 'x'));
    for (int count = 0; count < 2000 && client->is_connected(); ++count) receive(large);
  }
  EXPECT_TRUE(logged("cannot journal message")) << log;
  EXPECT_EQ(wait(), login("DAY", stream->last_sequence() + 1));
}

TEST_F(SoupClientTest, a_source_connects_when_the_server_comes_and_again_when_it_hangs_up) {
  client.reset();
  const base::Fd listener(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  ASSERT_EQ(::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  options.server = {INADDR_LOOPBACK, ntohs(address.sin_port)};
  options.retry_wait = 1ms;
  SoupSource source(*stream, options);
  const auto poll_until = [&](const auto& condition) {
    for (int turns = 0; turns < 60'000; ++turns) {
      source.poll();
      if (condition()) return true;
      pollfd wanted = {source.wakeup().descriptor, POLLIN, 0};
      ::poll(&wanted, 1, 1);
    }
    return false;
  };

  ASSERT_TRUE(poll_until([&] { return logged("Connection refused"); })) << log;
  ASSERT_EQ(::listen(listener.get(), 1), 0);
  for (const std::uint64_t first : {1U, 4U}) {
    int number = -1;
    ASSERT_TRUE(poll_until([&] { return (number = ::accept(listener.get(), {}, {})) >= 0; }));
    const base::Fd connection(number);
    std::string got(49, '\0');
    ASSERT_TRUE(poll_until([&] { return ::recv(number, got.data(), 49, MSG_DONTWAIT) > 0; }));
    EXPECT_EQ(got, login(first == 1 ? "" : "DAY", first));
    const std::string reply = accepted("DAY", first) + data(first, first + 2);
    ASSERT_EQ(::send(number, reply.data(), reply.size(), 0), std::ssize(reply));
    ASSERT_TRUE(poll_until([&] { return stream->last_sequence() == first + 2; }));
  }
  EXPECT_EQ(contents().payloads, numbered(1, 6));
  EXPECT_EQ(stream->counter("soup_logins").value(), 2U);
}

}  // namespace
}  // namespace fanwire::feed
