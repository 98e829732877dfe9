#include "host_fixture.hpp"

namespace fanwire::port::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t crowd = Arp::neighbours_max + 500;
const std::string everyone = text(broadcast_mac);

std::string our_request(std::uint32_t about, const std::string& to = everyone) {
  return arp_frame({to, text(own_mac)}, 1, own_ip.address, about);
}

std::string request_from(std::uint32_t from, std::uint32_t about = own_ip.address) {
  return arp_frame({everyone}, 1, from, about);
}

const std::string peers_reply = arp_frame({}, 2, peer_ip, own_ip.address);

// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct arp : HostFixture {
  Reach reach(std::uint32_t address = peer_ip) { return host->resolve(address, now).reach; }
};

TEST_F(arp, a_request_for_us_is_answered_and_teaches_us_its_sender) {
  hear(request_from(peer_ip));
  EXPECT_EQ(wire.take(),
            Frames{arp_frame({text(peer_mac), text(own_mac)}, 2, own_ip.address, peer_ip)});
  EXPECT_EQ(host->resolve(peer_ip, now).mac, peer_mac);
  EXPECT_EQ(wire.take(), Frames{});
}

TEST_F(arp, a_request_for_another_host_only_updates_a_neighbour_that_we_have) {
  hear(request_from(peer_ip, peer_ip));
  EXPECT_EQ(wire.take(), Frames{});
  EXPECT_EQ(reach(), Reach::resolving);
  hear(peers_reply);
  const MacAddress moved{2, 9, 9, 9, 9, 9};
  hear(arp_frame({everyone, text(moved)}, 1, peer_ip, peer_ip));
  EXPECT_EQ(host->resolve(peer_ip, now).mac, moved);
}

TEST_F(arp, a_probe_is_answered_but_our_own_frames_and_a_rival_are_not) {
  hear(request_from(0));
  EXPECT_EQ(wire.take().size(), 1U);
  hear(our_request(own_ip.address));
  hear(request_from(own_ip.address));
  EXPECT_EQ(wire.take(), Frames{});
}

TEST_F(arp, a_silent_host_is_asked_ever_less_often_and_given_up_after_three_seconds) {
  for (const Instant wait : {100ms, 200ms, 700ms, 1000ms, 1000ms}) {
    EXPECT_EQ(reach(), Reach::resolving);
    EXPECT_EQ(after(wait - 1ms), Frames{our_request(peer_ip)});
    now += 1ms;
  }
  for (int second = 0; second < 5; ++second) {
    EXPECT_EQ(after(0s), Frames{our_request(peer_ip)});
    EXPECT_EQ(reach(), Reach::unreachable);
    now += 1s;
  }
  hear(peers_reply);
  EXPECT_EQ(reach(), Reach::known);
}

TEST_F(arp, nobody_is_asked_for_once_nobody_wants_them) {
  EXPECT_EQ(reach(), Reach::resolving);
  EXPECT_EQ(after(1h).size(), 6U);
  EXPECT_EQ(host->next_deadline(), never);
}

TEST_F(arp, a_neighbour_in_use_is_checked_each_minute_without_a_break) {
  EXPECT_EQ(reach(), Reach::resolving);
  hear(peers_reply);
  wire.take();
  EXPECT_EQ(reach(), Reach::known);
  EXPECT_EQ(after(59s), Frames{});
  EXPECT_EQ(after(1s), Frames{our_request(peer_ip, text(peer_mac))});
  EXPECT_EQ(after(2s), Frames(2, our_request(peer_ip)));
  EXPECT_EQ(reach(), Reach::known);
  after(1s);
  EXPECT_EQ(reach(), Reach::unreachable);
}

TEST_F(arp, a_kept_route_is_found_at_once_and_stays_known_though_never_used) {
  make({.ip = InterfaceAddress{own_ip.address, 16}, .gateway = peer_ip});
  ASSERT_TRUE(host->keep_route(distant_ip, now));
  EXPECT_EQ(wire.take(), Frames{our_request(peer_ip)});
  EXPECT_EQ(after(1min).size(), 62U);
  for (int minute = 0; minute < 10; ++minute) {
    hear(peers_reply);
    EXPECT_EQ(after(1min), Frames{our_request(peer_ip, text(peer_mac))});
  }
  for (std::uint32_t stranger = 1; stranger <= crowd; ++stranger) {
    hear(request_from(0xC0001000 + stranger));
  }
  EXPECT_EQ(reach(distant_ip), Reach::known);
}

TEST_F(arp, an_unused_neighbour_expires_in_silence) {
  hear(peers_reply);
  EXPECT_EQ(after(60s), Frames{});
  EXPECT_EQ(reach(), Reach::resolving);
}

TEST_F(arp, the_address_is_announced_twice_when_the_link_comes_up) {
  host->on_link_up(now);
  EXPECT_EQ(after(1999ms), Frames{our_request(own_ip.address)});
  EXPECT_EQ(after(1ms), Frames{our_request(own_ip.address)});
  EXPECT_EQ(after(1h), Frames{});
}

TEST_F(arp, a_host_that_was_given_up_gets_another_chance_when_the_link_comes_up) {
  EXPECT_EQ(reach(), Reach::resolving);
  after(3s);
  EXPECT_EQ(reach(), Reach::unreachable);
  host->on_link_up(now);
  EXPECT_EQ(reach(), Reach::resolving);
}

TEST_F(arp, only_the_gateway_is_asked_for_hosts_beyond_the_subnet) {
  EXPECT_EQ(reach(distant_ip), Reach::unreachable);
  make({.ip = own_ip, .gateway = peer_ip});
  EXPECT_EQ(reach(distant_ip), Reach::resolving);
  EXPECT_EQ(wire.take(), Frames{our_request(peer_ip)});
  hear(peers_reply);
  EXPECT_EQ(host->resolve(distant_ip, now).mac, peer_mac);
  for (const char* nobody :
       {"0.0.0.0", "127.0.0.1", "255.255.255.255", "192.0.2.255", "192.0.2.0", "192.0.2.2"}) {
    EXPECT_EQ(reach(parse_address(nobody)), Reach::unreachable) << nobody;
  }
}

TEST_F(arp, a_crowd_of_strangers_displaces_no_neighbour_in_use) {
  make({.ip = InterfaceAddress{own_ip.address, 16}});
  hear(peers_reply);
  EXPECT_EQ(reach(), Reach::known);
  for (std::uint32_t stranger = 1; stranger <= crowd; ++stranger) {
    now += 1ms;
    hear(request_from(0xC0001000 + stranger));
  }
  EXPECT_EQ(wire.take().size(), crowd);
  EXPECT_EQ(reach(), Reach::known);
  EXPECT_EQ(reach(peer_ip + 5), Reach::resolving);
}

TEST_F(arp, thousands_of_neighbours_stay_known_while_others_expire) {
  make({.ip = InterfaceAddress{own_ip.address, 16}});
  const auto neighbour = [](std::uint32_t index) { return 0xC0001000 + index * 7 % 4001; };
  for (std::uint32_t index = 0; index < 4000; ++index) hear(request_from(neighbour(index)));
  for (std::uint32_t index = 0; index < 4000; index += 2) {
    ASSERT_EQ(reach(neighbour(index)), Reach::known);
  }
  after(60s);
  for (std::uint32_t index = 0; index < 4000; ++index) {
    ASSERT_EQ(reach(neighbour(index)), index % 2 == 0 ? Reach::known : Reach::resolving);
  }
}

TEST_F(arp, only_our_own_vlan_is_heard_and_answered) {
  EXPECT_EQ(hear(arp_frame({.vlan = 7}, 1, peer_ip, own_ip.address)), FrameKind::other);
  EXPECT_EQ(wire.take(), Frames{});
  make({.ip = own_ip, .vlan = 7});
  constexpr std::uint16_t priority = 0xA000;
  for (const int tag : {0, 8, priority | 7}) {
    hear(arp_frame({.vlan = static_cast<std::uint16_t>(tag)}, 1, peer_ip, own_ip.address));
  }
  EXPECT_EQ(wire.take(),
            Frames{arp_frame({text(peer_mac), text(own_mac), 7}, 2, own_ip.address, peer_ip)});
}

TEST_F(arp, a_bad_packet_is_named_and_changes_nothing) {
  const std::string good = request_from(peer_ip);
  const auto changed = [&](std::size_t at, char byte) {
    return std::string(good).replace(at, 1, 1, byte);
  };
  EXPECT_EQ(hear(good.substr(0, 41)), FrameKind::cut_short);
  EXPECT_EQ(hear(changed(18, 8)), FrameKind::malformed);  // The length of a hardware address.
  EXPECT_EQ(hear(changed(22, 1)), FrameKind::malformed);  // A group as the sender.
  EXPECT_EQ(hear(changed(15, 6)), FrameKind::other);      // Not Ethernet.
  EXPECT_EQ(hear(changed(21, 3)), FrameKind::other);      // Reverse ARP.
  EXPECT_EQ(wire.take(), Frames{});
  EXPECT_EQ(reach(), Reach::resolving);
}

}  // namespace
}  // namespace fanwire::port::testing
