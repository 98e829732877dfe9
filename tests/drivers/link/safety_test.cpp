// What forged, replayed and random datagrams can and cannot do.
#include <fmt/format.h>

#include "link/wire.hpp"
#include "rig.hpp"

namespace fanwire::link::test {
namespace {

struct LinkSafety : testing::Test, Rig {
  LinkSafety() {
    server.finishes = false;
    share_secret();
    record(up, went_up);
    record(down, went_down);
  }

  static void record(Path& path, std::vector<std::string>& datagrams) {
    path.drops = [&](Bytes datagram) {
      datagrams.emplace_back(as_text(datagram));
      return false;
    };
  }
  static std::uint8_t type_of(const std::string& datagram) {
    return wire::read_header(as_bytes(datagram))->type();
  }
  /// Gives it to the acceptor, and checks the size of any answer.
  bool admits(const std::string& datagram, port::Endpoint source = client_address) {
    const std::uint64_t before = down.offered_bytes;
    const bool admitted =
        server.acceptor->on_packet(as_bytes(datagram), source, now(), server.out).has_value();
    server.out.send();
    EXPECT_LE(down.offered_bytes - before, datagram.size());
    return admitted;
  }

  std::vector<std::string> went_up;
  std::vector<std::string> went_down;
};

TEST_F(LinkSafety, a_secret_hides_requests_and_messages_under_fresh_keys) {
  const auto shown = [&] {
    const auto has = [](const std::vector<std::string>& datagrams, std::string_view text) {
      return std::ranges::any_of(datagrams, [&](const std::string& datagram) {
        return datagram.find(text) != datagram.npos;
      });
    };
    return int{has(went_up, "synthetic")} + int{has(went_down, server.journal.at(1).text())};
  };
  const auto first_ask = [&] {
    client.receiver.reset();
    client.next = 0;
    went_up.clear();
    run(1s);
    return std::ranges::find(went_up, wire::ask, type_of)->substr(wire::session_header_bytes, 32);
  };
  EXPECT_NE(first_ask(), first_ask());
  EXPECT_EQ(shown(), 0);
  for (const std::string& datagram : went_down) {
    EXPECT_TRUE(wire::read_header(as_bytes(datagram))->is_protected());
  }

  server.secret = client.options.secret = std::nullopt;
  server.acceptor.reset();
  EXPECT_EQ(first_ask(), first_ask());
  EXPECT_EQ(shown(), 2);
}

TEST_F(LinkSafety, the_cipher_is_aes_only_if_both_ends_have_it) {
  server.finishes = true;
  for (const bool takes_aes : {false, true}) {
    client.receiver.reset();
    client.end.reset();
    client.next = client.messages = 0;
    went_up.clear();
    client.options.takes_aes = takes_aes;
    run();
    EXPECT_TRUE(delivered());
    const std::string& open = *std::ranges::find(went_up, wire::open, type_of);
    EXPECT_EQ(open[open.size() - wire::tag_bytes - 1], takes_aes && has_aes());
  }
}

TEST(LinkAead, both_ciphers_match_another_implementation_across_a_change_of_key) {
  struct Known {
    bool aes;
    std::uint64_t number;
    std::string_view sealed;
  };
  // From Python's `cryptography` and `hashlib`, by docs/link.md, under a key of zeros.
  constexpr std::uint64_t run = Aead::packets_per_aes_key;
  const std::array<Known, 4> known{{{false, 5, "2df4ef6437bcc595433466241b5d00c832cbb531"},
                                    {true, run - 1, "410de30ce060d54c44872ceb4187ced75e24b20e"},
                                    {true, run, "e80a831b551fa163c65d68b5fe3ee0b3d62e24ae"},
                                    {true, 0, "85ac5af200eae7bff7a6690e194ddb9c6a2134ba"}}};
  Aead chacha({}, false);
  Aead aes({}, true);
  for (const auto& [is_aes, number, expected] : known) {
    if (is_aes && !has_aes()) GTEST_SKIP() << "this CPU has no AES";
    Aead& aead = is_aes ? aes : chacha;
    std::array<std::byte, 4 + Aead::tag_bytes> sealed{};
    aead.seal(number, as_bytes("head"), as_bytes("body"), sealed.data());
    EXPECT_EQ(fmt::format("{:02x}", fmt::join(sealed, "")), expected) << number;
    std::array<std::byte, 4> body{};
    EXPECT_FALSE(aead.open(number + 1, as_bytes("head"), sealed, body.data()));
    EXPECT_FALSE(aead.open(number, as_bytes("heat"), sealed, body.data()));
    EXPECT_TRUE(aead.open(number, as_bytes("head"), sealed, body.data()));
    EXPECT_EQ(as_text(body), "body");
  }
}

TEST_F(LinkSafety, replayed_datagrams_do_not_keep_a_connection_alive) {
  run(1s);
  const Instant sender_heard = server.sender->heard_at();
  const Instant receiver_heard = client.receiver->heard_at();
  for (const std::string& datagram : went_up) {
    server.sender->on_packet(as_bytes(datagram), client_address, now() + 1s);
  }
  for (const std::string& datagram : went_down)
    client.receiver->on_packet(as_bytes(datagram), now() + 1s);
  EXPECT_EQ(server.sender->counters().repeats, went_up.size());
  EXPECT_EQ(client.receiver->counters().repeats, went_down.size() - 1);  // But for the cookie.
  EXPECT_EQ(server.sender->heard_at(), sender_heard);
  EXPECT_EQ(client.receiver->heard_at(), receiver_heard);
  EXPECT_FALSE(client.receiver->ready());
}

TEST_F(LinkSafety, a_datagram_older_than_the_memory_of_repeats_is_dropped) {
  server.history = server.count = 200'000;
  run(1s);
  ASSERT_GT(went_down.size(), 5000);
  const std::uint64_t bytes = client.receiver->counters().bytes;
  for (const std::string& datagram : went_down)
    client.receiver->on_packet(as_bytes(datagram), now());
  EXPECT_EQ(client.receiver->counters().bytes, bytes);
}

TEST_F(LinkSafety, a_replayed_handshake_is_never_admitted) {
  run(1s);
  for (const Duration wait : {0s, 8s, 2s, 60s}) {
    simulation.advance(wait);
    for (const std::string& datagram : went_up) EXPECT_FALSE(admits(datagram));
  }
  EXPECT_EQ(server.acceptor->counters().bad_cookies, 4);
  server.acceptor.emplace(server.secret, Key::random());
  for (const std::string& datagram : went_up) EXPECT_FALSE(admits(datagram));
}

TEST_F(LinkSafety, a_cookie_serves_only_its_own_address_and_only_once) {
  run(140us);  // The answer to the cookie is on its way.
  const std::string open = went_up.at(1);
  ASSERT_EQ(type_of(open), wire::open);
  EXPECT_FALSE(admits(open, {client_address.address + 1, client_address.port}));
  EXPECT_FALSE(admits(open, {client_address.address, 1}));
  EXPECT_TRUE(admits(open));
  EXPECT_FALSE(admits(open));
}

TEST_F(LinkSafety, no_datagram_of_any_length_draws_a_larger_answer) {
  for (int with_secret = 1; with_secret >= 0; --with_secret) {
    run(10ms);
    for (const std::string& datagram : went_up) {
      for (std::size_t size = 0; size <= datagram.size(); ++size) {
        std::string cut = datagram.substr(0, size);
        EXPECT_FALSE(admits(cut));
        if (size > 2) ++cut[2];
        EXPECT_FALSE(admits(cut));
      }
    }
    server.secret = client.options.secret = std::nullopt;
    server.acceptor.reset();
    client.receiver.reset();
  }
}

TEST_F(LinkSafety, an_answer_is_never_answered) {
  run(10ms);
  const std::uint64_t before = down.offered_bytes;
  for (const std::string& datagram : std::vector(went_down)) EXPECT_FALSE(admits(datagram));
  EXPECT_EQ(down.offered_bytes, before);
}

TEST_F(LinkSafety, every_changed_byte_and_every_reflection_is_garbage) {
  run(1s);
  std::string data = *std::ranges::find(went_down, wire::data, type_of);
  std::string ack = *std::ranges::find(went_up, wire::ack, type_of);
  const auto each_change = [](std::string& datagram, const auto& give) {
    for (char& byte : datagram) {
      byte ^= 0x10;
      give(as_bytes(datagram));
      byte ^= 0x10;
    }
  };
  each_change(data, [&](Bytes bytes) { client.receiver->on_packet(bytes, now()); });
  each_change(ack, [&](Bytes bytes) { server.sender->on_packet(bytes, client_address, now()); });
  client.receiver->on_packet(as_bytes(ack), now());
  server.sender->on_packet(as_bytes(ack), server_address, now());
  EXPECT_EQ(client.receiver->counters().garbage, data.size() + 1);
  EXPECT_EQ(server.sender->counters().garbage, ack.size() + 1);
}

TEST_F(LinkSafety, a_forged_rejection_is_overruled_by_the_real_answer) {
  server.finishes = true;
  set_faults({.delay = 20ms});
  run(1ms);
  std::string rejection = went_up.at(0).substr(0, wire::header_bytes) + '\1';
  rejection[3] = wire::reject;
  client.receiver->on_packet(as_bytes(rejection), now());
  run();
  EXPECT_TRUE(delivered());
}

TEST_F(LinkSafety, a_reset_got_from_another_host_does_not_end_a_live_connection) {
  client.options.heartbeat_interval = 1s;
  run(2s);
  Acceptor other(server.secret, Key::random());
  ASSERT_FALSE(other.on_packet(as_bytes(went_up.back()), client_address, now(), server.out));
  ASSERT_EQ(other.counters().resets, 1);
  run(1s);
  EXPECT_FALSE(client.end);
}

TEST_F(LinkSafety, garbage_is_counted_and_does_no_harm) {
  server.finishes = true;
  server.secret = client.options.secret = std::nullopt;
  server.history = 0;
  run(10ms);
  std::mt19937_64& random = server.random;
  for (int count = 0; count < 500; ++count) {
    std::string noise(random() % 2000, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    EXPECT_FALSE(admits(noise));
    server.sender->on_packet(as_bytes(noise), client_address, now());
    client.receiver->on_packet(as_bytes(noise), now());
    run(1ms);
  }
  EXPECT_EQ(server.acceptor->counters().garbage, 500);
  EXPECT_EQ(server.sender->counters().garbage, 500);
  EXPECT_EQ(client.receiver->counters().garbage, 500);
  run();
  EXPECT_TRUE(delivered());
}

}  // namespace
}  // namespace fanwire::link::test
