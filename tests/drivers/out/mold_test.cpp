// MoldUDP64 and its re-request server on a real stream, over ports in memory.
#include <deque>
#include <mutex>

#include "drivers/out/fixture.hpp"
#include "feed/framings.hpp"

namespace fanwire::out {
namespace {

using testing::ElementsAre;

/// Takes few datagrams at a time, and at times none, as a busy NIC does.
class MemoryPort final : public port::Port {
 public:
  std::span<const port::Datagram> receive() override {
    const std::scoped_lock lock(mutex_);
    check_thread();
    bell_.silence();
    if (arriving_.empty()) return {};
    arrived_ = std::move(arriving_.front());
    arriving_.pop_front();
    if (!arriving_.empty()) bell_.ring();
    datagram_ = {as_bytes(arrived_), {loopback, 4000}, {}};
    return {&datagram_, 1};
  }
  std::size_t send(std::span<const port::Outgoing> datagrams) override {
    const std::scoped_lock lock(mutex_);
    check_thread();
    const std::size_t count = std::min(datagrams.size(), blocked ? 0 : sends_++ % 8 * 3);
    for (const port::Outgoing& datagram : datagrams.first(count)) {
      sent_.emplace_back(as_text(datagram.payload));
    }
    return count;
  }
  Input::Wakeup wakeup() override { return {bell_.descriptor()}; }
  port::PortCounters counters() override { return {}; }

  void deliver(std::string datagram) {
    const std::scoped_lock lock(mutex_);
    arriving_.push_back(std::move(datagram));
    bell_.ring();
  }
  bool take(std::string& datagram) {
    const std::scoped_lock lock(mutex_);
    if (sent_.empty()) return false;
    datagram = std::move(sent_.front());
    sent_.pop_front();
    return true;
  }

  std::optional<std::thread::id> owner;
  std::atomic<bool> blocked{false};

 private:
  void check_thread() const { EXPECT_EQ(owner.value_or(thread()), thread()); }
  static std::thread::id thread() { return std::this_thread::get_id(); }

  std::mutex mutex_;
  Bell bell_;
  std::deque<std::string> arriving_;
  std::deque<std::string> sent_;
  std::string arrived_;
  port::Datagram datagram_;
  std::size_t sends_ = 0;
};

struct Heard {
  std::string session;
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  bool ends_session = false;

  [[nodiscard]] std::string text() const {
    if (ends_session) return fmt::format("{} ends at {}", session, first);
    return fmt::format("{} {}-{}", session, first, end - 1);
  }
};

/// The parameter says whether the ports are polled.
class Mold : public OutputTest, public testing::WithParamInterface<bool> {
 protected:
  Mold() {
    options.mold = {&line, {0xE9FC'0001, 26'400}};
    options.requests = {&server, {{loopback, 8}}};
    options.ports_are_polled = GetParam();
    if (GetParam()) line.owner = server.owner = std::this_thread::get_id();
  }
  ~Mold() override { outputs.reset(); }

  /// The next packet, each of whose messages must hold its number.
  Heard hear(MemoryPort& port) {
    std::string datagram;
    await([&] { return port.take(datagram); });
    feed::Packet packet;
    if (datagram.size() > 1472 || !feed::parse_packet(as_bytes(datagram), packet)) {
      throw Error("a malformed packet");
    }
    Heard heard{std::string(feed::trimmed(std::string_view(datagram).substr(0, 10))), packet.first,
                packet.end(), packet.ends_session};
    for (; packet.count != 0; feed::skip_to(packet, packet.first + 1)) {
      EXPECT_EQ(feed::trimmed(as_text(feed::first_message(packet))), std::to_string(packet.first));
    }
    return heard;
  }

  /// Up to a packet that comes to this place: the runs of messages, and each end once.
  std::vector<std::string> hear_until(const std::string& session, std::uint64_t end,
                                      bool ends_session = false) {
    std::vector<std::string> told;
    for (Heard run;;) {
      const Heard heard = hear(line);
      if (heard.first != heard.end && heard.session == run.session && heard.first == run.end) {
        run.end = heard.end;
        told.back() = run.text();
      } else if (heard.first != heard.end) {
        told.push_back((run = heard).text());
      } else if (heard.ends_session && (told.empty() || told.back() != heard.text())) {
        told.push_back(heard.text());
        run = {};
      }
      if (heard.session == session && heard.end == end && heard.ends_session == ends_session) {
        return told;
      }
    }
  }

  void request(std::string_view session, std::uint64_t number, std::uint16_t count) {
    std::string datagram(feed::mold::header_bytes, '\0');
    feed::mold::write_header(reinterpret_cast<std::byte*>(datagram.data()),
                             {feed::mold::session_name(session), number, count});
    server.deliver(datagram);
  }
  std::string ask(std::string_view session, std::uint64_t number, std::uint16_t count = 0xFFFE) {
    request(session, number, count);
    return hear(server).text();
  }
  void expect_no_answer(std::string_view session, std::uint64_t number) {
    const std::uint64_t before = stream->counter("mold_requests_unanswered").value();
    request(session, number, 0xFFFE);
    await_count("mold_requests_unanswered", before + 1);
  }

  MemoryPort line;
  MemoryPort server;
};

INSTANTIATE_TEST_SUITE_P(Ports, Mold, testing::Bool(), [](const auto& polled) {
  return polled.param ? "polled" : "on_their_own_threads";
});

TEST_P(Mold, new_messages_go_out_under_their_sequences_and_a_stop_ends_the_session) {
  publish(1, 10);
  start();
  EXPECT_EQ(hear(line).first, 11U);
  publish(11, 11);
  EXPECT_THAT(hear_until(own(), 12), ElementsAre(own() + " 11-11"));
  publish(12, 60'000, 60);  // Into the next segment.
  EXPECT_THAT(hear_until(own(), 60'001), ElementsAre(own() + " 12-60000"));
  publish(60'001, 60'001);
  outputs->finish();
  EXPECT_THAT(hear_until(own(), 60'002, true),
              ElementsAre(own() + " 60001-60001", own() + " ends at 60002"));
  await_count("mold_out_messages", 59'991);
}

TEST_P(Mold, a_port_that_takes_nothing_stalls_no_publisher_and_loses_nothing) {
  line.blocked = true;
  start();
  publish(1, 30'000, 100);
  line.blocked = false;
  EXPECT_THAT(hear_until(own(), 30'001), ElementsAre(own() + " 1-30000"));
  line.blocked = true;
  publish(30'001, 60'000, 100);  // Nor does it hold up the outputs' end.
}

TEST_P(Mold, a_feed_keeps_its_sessions_numbers_and_holes) {
  options.has_feed = true;
  start();
  check(stream->publish("K", "before any session"));
  begin_session("A", 100);
  publish(100, 104);
  interject("A", 105);
  publish(105, 109);
  lose(110, 119);
  publish(120, 121);
  lose(122, 129);
  EXPECT_THAT(hear_until("A", 130), ElementsAre("A 100-109", "A 120-121"));
  await_count("mold_out_left_out", 2);
  outputs->end_session();
  begin_session("B", 1);
  lose(1, 500);
  publish(501, 502);
  outputs->end_session();
  EXPECT_THAT(hear_until("B", 503, true),
              ElementsAre("A ends at 130", "B 501-502", "B ends at 503"));

  EXPECT_EQ(ask("A", 102), "A 102-109");
  EXPECT_EQ(ask("A", 107, 2), "A 107-108");
  EXPECT_EQ(ask("A", 120), "A 120-121");
  EXPECT_EQ(ask("B", 502), "B 502-502");
  for (const std::uint64_t number : {1U, 99U, 110U, 119U, 122U, 130U, 501U}) {
    expect_no_answer("A", number);
  }
  expect_no_answer("B", 100);
  expect_no_answer("C", 501);
  expect_no_answer(own(), 1);
}

TEST_P(Mold, a_stop_does_not_end_a_feeds_session_and_the_next_engine_goes_on_with_it) {
  options.has_feed = true;
  start();
  begin_session("A", 1);
  publish(1, 3);
  begin_session("B", 1);
  publish(1, 5);
  lose(6, 7);
  hear_until("B", 8);
  outputs->finish();
  open();
  start();
  begin_session("B", 8);
  publish(8, 8);
  EXPECT_THAT(hear_until("B", 9), ElementsAre("B 8-8"));
  EXPECT_EQ(ask("A", 2), "A 2-3");
  EXPECT_EQ(ask("B", 2), "B 2-5");
  expect_no_answer("B", 6);
}

TEST_P(Mold, a_session_is_known_before_its_first_message_and_no_end_is_invented) {
  options.has_feed = true;
  start();
  outputs->begin_session("mold/A", 5);
  EXPECT_THAT(hear_until("A", 5), testing::IsEmpty());
  expect_no_answer("A", 1);
  begin_session("A", 5);
  publish(5, 6);
  outputs->begin_session("mold/B", 1);
  EXPECT_THAT(hear_until("B", 1), ElementsAre("A 5-6"));
  outputs->end_session();
  outputs->begin_session("mold/C", 1);
  EXPECT_THAT(hear_until("C", 1), ElementsAre("B ends at 1"));
}

TEST_P(Mold, with_its_feed_gone_a_stream_sends_publishers_messages_in_its_own_session) {
  begin_session("A", 100);
  publish(100, 102);
  for (const std::uint64_t sequence : {4U, 5U}) {
    open();
    start();
    EXPECT_EQ(hear(line).session, sequence == 4 ? "A" : own());
    publish(sequence, sequence);
    EXPECT_THAT(hear_until(own(), sequence + 1),
                ElementsAre(fmt::format("{0} {1}-{1}", own(), sequence)));
    EXPECT_EQ(ask("A", 100), "A 100-102");
    outputs.reset();
    for (std::string rest; line.take(rest);) {
    }
  }
}

TEST_P(Mold, a_client_that_asks_again_gets_the_whole_journal_in_full_packets) {
  publish(1, 50'000, 64);  // 22 fill a packet.
  start();
  for (std::uint64_t next = 1; next <= 50'000; next += 22 * 7) {
    ASSERT_EQ(ask(own(), next),
              fmt::format("{} {}-{}", own(), next, std::min<std::uint64_t>(next + 21, 50'000)));
  }
  EXPECT_EQ(ask(own(), 49'999), own() + " 49999-50000");
  publish(50'001, 50'003);
  EXPECT_EQ(ask(own(), 49'999), own() + " 49999-50003");
  expect_no_answer(own(), 50'004);
  expect_no_answer(own(), ~std::uint64_t{0});
}

TEST_P(Mold, a_request_with_no_session_means_the_current_one) {
  start();
  publish(1, 3);
  for (const std::string& name : {std::string(), std::string(10, '\0'), std::string("\x90\x01")}) {
    EXPECT_EQ(ask(name, 2), own() + " 2-3");
  }
}

TEST_P(Mold, a_message_too_large_for_a_packet_is_a_hole) {
  EXPECT_EQ(payload_limit(options), 1450U);
  start();
  publish(1, 1, 1450);
  publish(2, 2, 1451);
  publish(3, 3);
  EXPECT_THAT(hear_until(own(), 4), ElementsAre(own() + " 1-1", own() + " 3-3"));
  await_count("mold_out_too_large", 1);
  EXPECT_EQ(ask(own(), 1), own() + " 1-1");
  expect_no_answer(own(), 2);
  EXPECT_EQ(ask(own(), 3), own() + " 3-3");
}

TEST_P(Mold, what_retention_removed_gets_no_answer) {
  start_after_retention();
  expect_no_answer(own(), 1);
  EXPECT_EQ(ask(own(), 9'000), own() + " 9000-9000");
}

TEST_P(Mold, a_bad_request_costs_one_counter) {
  start();
  publish(1, 1);
  server.deliver("");
  server.deliver(std::string(3000, 'x'));
  EXPECT_EQ(ask(own(), 1), own() + " 1-1");
  await_count("mold_requests_malformed", 2);
  await_count("mold_requests_answered", 1);
}

}  // namespace
}  // namespace fanwire::out
