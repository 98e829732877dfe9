#include <gtest/gtest.h>

#include "drivers/feed/allocations.hpp"
#include "journal.hpp"
#include "link/receiver.hpp"

namespace fanwire::link::test {
namespace {

using namespace std::chrono_literals;

constexpr port::Endpoint address{0x0A00'0001, 7000};

/// Hands each datagram straight on, as the simulated port would allocate.
struct Wire final : port::Port {
  std::span<const port::Datagram> receive() override { return {}; }
  std::size_t send(std::span<const port::Outgoing> datagrams) override {
    for (const port::Outgoing& datagram : datagrams) take(datagram.payload);
    return datagrams.size();
  }
  Input::Wakeup wakeup() override { return {}; }
  port::PortCounters counters() override { return {}; }

  std::function<void(Bytes)> take;
};

struct Counter {
  void on_key(KeyId, std::string_view) {}
  void on_message(Sequence, TimeNs, KeyId, Bytes) { ++messages; }
  void on_notice(Notice&&) {}

  std::uint64_t messages = 0;
};

TEST(LinkAllocation, messages_repairs_acks_and_heartbeats_take_none) {
  const Secret secret = Key::from("a synthetic secret");
  Instant now = 1h;
  Wire up;
  Wire down;
  Outbox up_out(up);
  Outbox down_out(down);
  Journal journal;
  Acceptor acceptor(secret, Key::random());
  std::optional<Sender> sender;
  Receiver receiver(address, Subscribe{}, {.secret = secret}, Key::random(), now);
  down.take = [&, count = 0](Bytes datagram) mutable {
    if (++count % 20 != 0) receiver.on_packet(datagram, now);
  };
  up.take = [&](Bytes datagram) {
    if (sender) return sender->on_packet(datagram, address, now);
    if (const auto admission = acceptor.on_packet(datagram, address, now, down_out)) {
      sender.emplace(*admission, SenderOptions{}, now).set_source(journal);
    }
  };

  Counter counter;
  Sequence last = 0;
  const auto run = [&](int turns) {
    for (; turns != 0; --turns, now += 1ms) {
      receiver.deliver(counter);
      receiver.flush(now, up_out);
      up_out.send();
      if (sender) {
        std::array<Message, 100> burst;
        for (Message& message : burst) message = journal.at(++last);
        sender->add(Burst(burst), now, down_out);
        sender->add(Progress{{.at = {last + 1}}, last}, now, down_out);
        sender->flush(now, down_out);
      }
      down_out.send();
    }
  };
  run(50);
  const std::size_t before = feed::fixtures::allocations();
  run(500);
  EXPECT_EQ(feed::fixtures::allocations(), before);
  EXPECT_GT(counter.messages, 50'000);
  EXPECT_GT(sender->counters().repairs, 50);
}

}  // namespace
}  // namespace fanwire::link::test
