// The SoupBinTCP server on a real stream, over loopback.
#include <arpa/inet.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <list>

#include "base/error.hpp"
#include "drivers/out/fixture.hpp"
#include "fanwire/inspect.hpp"
#include "out/soup_server.hpp"

namespace fanwire::out {
namespace {

namespace soup = feed::soup;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Client {
 public:
  explicit Client(const std::optional<Outputs>& outputs) {
    const port::Endpoint server = outputs->soup_endpoint();
    const sockaddr_in address{AF_INET, htons(server.port), {htonl(server.address)}, {}};
    const timeval timeout{patience.count(), 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      base::fail_errno("cannot connect");
    }
  }
  Client(const std::optional<Outputs>& outputs, const std::string& session, std::uint64_t number,
         const soup::Credentials& credentials = {})
      : Client(outputs) {
    say(soup::login_request({credentials, {session, number}}));
  }

  void say(const std::string& bytes) {
    EXPECT_EQ(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
              static_cast<ssize_t>(bytes.size()));
  }

  /// The next packet's type and payload. Empty once the connection is closed.
  std::string next() {
    soup::Packet packet;
    for (; soup::take_packet(rest_, packet) != soup::Framing::whole; rest_ = as_bytes(buffer_)) {
      buffer_.erase(0, buffer_.size() - rest_.size());
      std::array<char, 65536> bytes;
      const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), 0);
      if (size < 0 && errno == EAGAIN) throw Error("the server is silent");
      if (size <= 0) return "";
      buffer_.append(bytes.data(), static_cast<std::size_t>(size));
    }
    return static_cast<char>(packet.type) + std::string(as_text(packet.payload));
  }

  /// What comes until the close, or until the message `last`, as in "A:5 5-9 Z". Each message must
  /// hold its number.
  std::string hear(std::uint64_t last = 0) {
    std::string told;
    std::uint64_t first = number_;
    const auto tell_run = [&] {
      if (first != number_) told += fmt::format(" {}-{}", first, number_ - 1);
      first = number_;
    };
    for (std::string packet; (last == 0 || number_ != last + 1) && !(packet = next()).empty();) {
      const std::string_view payload = std::string_view(packet).substr(1);
      if (packet[0] == 'S') {
        EXPECT_EQ(feed::trimmed(payload), std::to_string(number_++));
      } else if (packet[0] == 'A') {
        const soup::Place place = soup::parse_login_accepted(as_bytes(payload)).value();
        first = number_ = place.number;
        told += fmt::format(" {}:{}", place.session, place.number);
      } else if (packet != "H") {
        tell_run();
        told += " " + packet;
      }
    }
    tell_run();
    return std::string(feed::trimmed(told));
  }

 private:
  base::Fd socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string buffer_;
  Bytes rest_;
  std::uint64_t number_ = 0;
};

class Soup : public OutputTest {
 protected:
  Soup() { options.soup = {.listen = {loopback, 0}, .silence_max = 10 * patience}; }

  std::string visit(const std::string& session, std::uint64_t number, std::uint64_t last = 0) {
    return Client(outputs, session, number).hear(last);
  }
};

TEST_F(Soup, a_login_gets_history_and_then_live_messages_and_a_stop_ends_the_session) {
  publish(1, 60'000, 60);
  start();
  Client client(outputs, "", 5);
  publish(60'001, 70'000);
  EXPECT_EQ(client.hear(70'000), own() + ":5 5-70000");
  publish(70'001, 70'001);
  EXPECT_EQ(client.hear(70'001), "70001-70001");
  publish(70'002, 70'002);
  outputs->finish();
  EXPECT_EQ(client.hear(), "70002-70002 Z");
  await_count("soup_out_messages", 69'998);
}

TEST_F(Soup, zero_or_a_number_beyond_the_end_joins_live) {
  start();
  publish(1, 3);
  for (const std::uint64_t number : {0UL, 4UL, 5UL, ~0UL}) {
    EXPECT_EQ(visit(own(), number, 3), own() + ":4");
  }
}

TEST_F(Soup, a_hole_disconnects_and_the_next_login_is_accepted_beyond_it) {
  options.has_feed = true;
  start();
  begin_session("A", 100);
  publish(100, 104);
  interject("A", 105);
  publish(105, 109);
  lose(110, 114);
  lose(115, 119);
  publish(120, 121);
  EXPECT_EQ(visit("", 1), "A:100 100-109");
  EXPECT_EQ(visit("A", 112, 121), "A:120 120-121");
  Client live(outputs, "A", 110);
  EXPECT_EQ(live.hear(121), "A:120 120-121");
  lose(122, 129);
  EXPECT_EQ(live.hear(), "");
  EXPECT_EQ(visit("A", 122, 129), "A:130");
  await_count("soup_out_holes", 2);
}

TEST_F(Soup, a_long_feed_keeps_its_numbers_through_segments_and_their_indexes) {
  options.has_feed = true;
  begin_session("A", 1);
  for (std::uint64_t first = 1; first < 150'000; first += 30'000) {
    publish(first, first + 29'999, 40);
    interject("A", first + 30'000);
  }
  lose(150'001, 150'010);
  publish(150'011, 151'000);
  open();
  start();
  EXPECT_EQ(visit("A", 1), "A:1 1-150000");
  EXPECT_EQ(visit("A", 100'000), "A:100000 100000-150000");
  EXPECT_EQ(visit("A", 150'001, 151'000), "A:150011 150011-151000");
}

TEST_F(Soup, a_backlog_that_the_catalog_skips_keeps_its_numbers_and_the_hole_after_it) {
  start_in_session_a();
  publish(4, 400'000);
  EXPECT_EQ(visit("A", 0, 400'000), "A:400001");
  EXPECT_EQ(visit("A", 399'000, 400'000), "A:399000 399000-400000");
  publish(400'001, 700'000);
  lose(700'001, 700'009);
  publish(700'010, 700'020);
  EXPECT_EQ(visit("A", 200'000), "A:200000 200000-700000");
  EXPECT_EQ(visit("A", 700'001, 700'020), "A:700010 700010-700020");
}

TEST_F(Soup, a_session_ends_when_the_feed_says_so) {
  start_in_session_a();
  Client of_a(outputs, "", 1);
  EXPECT_EQ(of_a.hear(3), "A:1 1-3");
  outputs->end_session();
  begin_session("B", 1);
  publish(1, 5);
  EXPECT_EQ(of_a.hear(), "Z");
  Client of_b(outputs, "", 2);
  EXPECT_EQ(of_b.hear(5), "B:2 2-5");
  outputs->end_session();
  EXPECT_EQ(of_b.hear(), "Z");

  for (int engines = 0; engines < 2; ++engines) {
    EXPECT_EQ(visit("A", 2), "A:2 2-3 Z");
    EXPECT_EQ(visit("A", 0), "A:4 Z");
    EXPECT_EQ(visit("B", 1), "B:1 1-5 Z");
    EXPECT_EQ(visit("C", 1), "JS");
    check(stream->batch().note(std::string(feed::notes::end) + "mold/B", "6"));
    check(stream->batch().note(std::string(feed::notes::end) + "mold/A", "4"));
    open();
    start();
  }
}

TEST_F(Soup, a_session_whose_end_was_not_seen_is_left_without_one) {
  start_in_session_a();
  Client of_a(outputs, "", 1);
  EXPECT_EQ(of_a.hear(3), "A:1 1-3");
  outputs->begin_session("mold/B", 7);
  EXPECT_EQ(of_a.hear(), "");
  EXPECT_EQ(visit("A", 2), "A:2 2-3");
  EXPECT_EQ(visit("A", 4), "JS");
  EXPECT_EQ(visit("", 1, 6), "B:7");
}

TEST_F(Soup, a_login_is_answered_as_soon_as_a_heartbeat_names_the_session) {
  options.has_feed = true;
  start();
  Client client(outputs, "", 1);
  await_count("soup_out_clients", 1);
  outputs->begin_session("mold/A", 7);
  EXPECT_EQ(client.hear(6), "A:7");
  begin_session("A", 7);
  publish(7, 8);
  EXPECT_EQ(client.hear(8), "7-8");
}

TEST_F(Soup, a_session_that_ends_in_a_hole_disconnects_before_it_ends) {
  start_in_session_a();
  lose(4, 5);
  outputs->end_session();
  EXPECT_EQ(visit("A", 1), "A:1 1-3");
  EXPECT_EQ(visit("A", 4), "A:6 Z");
}

TEST_F(Soup, a_session_that_comes_back_goes_on) {
  start_in_session_a();
  begin_session("B", 1);
  publish(1, 5);
  begin_session("A", 4);
  publish(4, 6);
  EXPECT_EQ(visit("A", 1, 6), "A:1 1-6");
}

TEST_F(Soup, a_stop_does_not_end_a_feeds_session) {
  start_in_session_a();
  Client client(outputs, "", 1);
  EXPECT_EQ(client.hear(3), "A:1 1-3");
  outputs->finish();
  EXPECT_EQ(client.hear(), "");
}

TEST_F(Soup, a_login_waits_in_silence_for_a_feeds_first_session) {
  options.has_feed = true;
  options.heartbeat = 1ms;
  start();
  Client client(outputs, "", 0);
  await([&] { return read_stat("s", options.dir).subscribers.size() == 2; });
  begin_session("A", 50);
  publish(50, 50);
  EXPECT_EQ(client.next(), fmt::format("A{:>10}{:20}", "A", 50));
  while (client.next() == "H") {
  }
  EXPECT_EQ(client.next(), "H");
}

TEST_F(Soup, a_message_too_large_for_a_packet_is_a_hole) {
  EXPECT_EQ(payload_limit(options), 65'534U);
  start();
  publish(1, 5, 65'534);
  publish(6, 6, 65'535);
  publish(7, 7);
  EXPECT_EQ(visit("", 1), own() + ":1 1-5");
  EXPECT_EQ(visit("", 6, 7), own() + ":7 7-7");
}

TEST_F(Soup, a_login_before_what_retention_kept_is_accepted_after_it) {
  start_after_retention();
  EXPECT_EQ(visit("", 1, 9'000),
            fmt::format("{0}:{1} {1}-9000", own(), read_range("s", options.dir).first_seq));
}

TEST_F(Soup, a_client_that_does_not_read_harms_nobody_and_loses_nothing) {
  start();
  Client slow(outputs, "", 1);
  await_count("soup_out_logins", 1);
  publish(1, 20'000, 1000);
  EXPECT_EQ(visit("", 1, 20'000), own() + ":1 1-20000");
  outputs->end_session();
  slow.say("\0\1R"s);
  EXPECT_EQ(slow.hear(), own() + ":1 1-20000 Z");
}

TEST_F(Soup, credentials_are_checked_and_never_logged) {
  std::string logged;
  options.log = [&](std::string_view line) { logged += line; };
  options.soup->credentials = {{"desk1", "hunter2"}, {"desk2", "other"}};
  start();
  EXPECT_EQ(Client(outputs, "", 1, {"desk1", "other"}).hear(), "JA");
  EXPECT_EQ(Client(outputs, "", 1, {"desk1", "hunter"}).hear(), "JA");
  EXPECT_EQ(Client(outputs, "nosuch", 1).hear(), "JA");
  publish(1, 1);
  EXPECT_EQ(Client(outputs, "", 1, {"DESK1", "Hunter2"}).hear(1), own() + ":1 1-1");
  await_count("soup_out_rejected", 3);
  outputs.reset();
  EXPECT_THAT(logged, HasSubstr("wrong username or password"));
  EXPECT_THAT(logged, testing::Not(testing::ContainsRegex("desk|hunter|other")));
}

TEST_F(Soup, beyond_loopback_it_needs_credentials) {
  SoupOptions given{.listen = {0, 9000}};
  EXPECT_THAT([&] { check(given); }, ThrowsMessage<Error>(HasSubstr("needs credentials")));
  given.credentials = {{"user", "secret"}};
  EXPECT_NO_THROW(check(given));
}

TEST_F(Soup, a_malformed_packet_costs_one_counter_and_that_connection) {
  start();
  Client good(outputs, "", 1);
  Client garbled(outputs);
  garbled.say("GET / HTTP/1.1\r\n\r\n");
  EXPECT_EQ(garbled.hear(), "");
  Client later(outputs, "", 1);
  EXPECT_EQ(later.next().front(), 'A');
  later.say("\0\1?"s);
  EXPECT_EQ(later.hear(), "");
  publish(1, 1);
  EXPECT_EQ(good.hear(1), own() + ":1 1-1");
  await_count("soup_out_malformed", 2);
}

TEST_F(Soup, a_connection_with_no_login_is_dropped) {
  options.soup->login_wait = 20ms;
  start();
  EXPECT_EQ(Client(outputs).hear(), "");
  await_count("soup_out_timeouts", 1);
}

TEST_F(Soup, a_silent_client_is_dropped_even_with_a_full_socket) {
  options.soup->silence_max = 100ms;
  start();
  publish(1, 20'000, 1000);
  const Client silent(outputs, "", 1);
  await_count("soup_out_timeouts", 1);
  await([&] { return stream->counter("soup_out_clients").value() == 0; });
}

TEST_F(Soup, a_client_over_the_limit_is_turned_away_until_another_logs_out) {
  options.soup->clients_max = 1;
  start();
  publish(1, 1);
  Client first(outputs, "", 1);
  EXPECT_EQ(first.hear(1), own() + ":1 1-1");
  EXPECT_EQ(visit("", 1), "");
  await_count("soup_out_turned_away", 1);
  first.say("\0\1O"s);
  EXPECT_EQ(first.hear(), "");
  EXPECT_EQ(visit("", 1, 1), own() + ":1 1-1");
}

TEST_F(Soup, clients_leave_half_of_the_descriptors) {
  std::string logged;
  options.log = [&](std::string_view line) { logged += line; };
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{1000, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  start();
  setrlimit(RLIMIT_NOFILE, &before);
  outputs.reset();
  EXPECT_THAT(logged, HasSubstr("admits only 50 clients; for 256, raise `ulimit -n` to 5120"));
}

TEST_F(Soup, connections_that_never_log_in_keep_nobody_out) {
  start();
  publish(1, 1);
  std::list<Client> idlers;
  while (idlers.size() < SoupServer::newcomers_max) idlers.emplace_back(outputs);
  EXPECT_EQ(visit("", 1, 1), own() + ":1 1-1");
  EXPECT_EQ(idlers.front().hear(), "");
}

}  // namespace
}  // namespace fanwire::out
