#include "port/frame.hpp"

#include <gtest/gtest.h>

#include <random>

#include "test_frames.hpp"

namespace fanwire::port::testing {
namespace {

FrameKind kind_of(const std::string& frame, LinkType link = LinkType::ethernet) {
  const std::vector<char> exact(frame.begin(), frame.end());  // So that ASan sees any overrun.
  Datagram datagram;
  return parse_frame(link, std::as_bytes(std::span(exact)), datagram);
}

std::vector<std::pair<LinkType, std::string>> every_wrapping(const std::string& packet) {
  return {{LinkType::ethernet, ethernet(packet)},
          {LinkType::ethernet, ethernet(packet, {0x8100, 0x0800})},
          {LinkType::ethernet, ethernet(packet, {0x88A8, 0x8100, 0x0800})},
          {LinkType::ethernet, ethernet(packet, {0x9100, 0x8100, 0x0800})},
          {LinkType::linux_cooked, cooked(packet)},
          {LinkType::linux_cooked, cooked(packet, {0x8100, 0x0800})},
          {LinkType::linux_cooked_v2, cooked_v2(packet)},
          {LinkType::linux_cooked_v2, cooked_v2(packet, {0x8100, 0x0800})},
          {LinkType::raw_ip, packet},
          {LinkType::loopback, integer(2, 4) + packet},
          {LinkType::loopback, integer(2, 4, false) + packet}};
}

TEST(frame, every_link_gives_the_same_datagram_despite_options_and_trailers) {
  for (const std::size_t option_words : {0U, 1U, 10U}) {
    const std::string packet = ip_packet("hello", {.option_words = option_words});
    for (const auto& [link, frame] : every_wrapping(packet + "trailer")) {
      Datagram datagram;
      ASSERT_EQ(parse_frame(link, as_bytes(frame), datagram), FrameKind::udp);
      EXPECT_EQ(as_text(datagram.payload), "hello");
      EXPECT_EQ(datagram.source, sender);
      EXPECT_EQ(datagram.destination, group);
    }
  }
}

TEST(frame, every_truncation_is_cut_short) {
  for (const auto& [link, frame] : every_wrapping(ip_packet("hello"))) {
    for (std::size_t size = 0; size < frame.size(); ++size) {
      ASSERT_EQ(kind_of(frame.substr(0, size), link), FrameKind::cut_short) << size;
    }
  }
}

TEST(frame, other_traffic_and_fragments_are_told_apart) {
  EXPECT_EQ(kind_of(ethernet(std::string(28, 0), {0x0806})), FrameKind::other);
  EXPECT_EQ(kind_of(std::string(48, 0x60), LinkType::raw_ip), FrameKind::other);
  EXPECT_EQ(kind_of(ethernet(ip_packet("x", {.protocol = 6}))), FrameKind::other);
  EXPECT_EQ(kind_of(ethernet(ip_packet("x", {.fragment = 0x2000}))), FrameKind::fragment);
  EXPECT_EQ(kind_of(ethernet(ip_packet("x", {.fragment = 0x00B9}))), FrameKind::fragment);
}

TEST(frame, impossible_lengths_are_malformed) {
  const auto with = [](std::size_t offset, const std::string& bytes) {
    return kind_of(ethernet(ip_packet("hello").replace(offset, bytes.size(), bytes)));
  };
  EXPECT_EQ(with(0, integer(0x44, 1)), FrameKind::malformed);
  EXPECT_EQ(with(0, integer(0x65, 1)), FrameKind::malformed);
  EXPECT_EQ(with(2, integer(27, 2)), FrameKind::malformed);
  EXPECT_EQ(with(24, integer(7, 2)), FrameKind::malformed);
  EXPECT_EQ(with(24, integer(14, 2)), FrameKind::malformed);
}

TEST(frame, a_mutated_frame_never_gives_bytes_outside_itself) {
  std::mt19937 random(1);
  const auto wrappings = every_wrapping(ip_packet(std::string(40, 'x')));
  for (int round = 0; round < 20'000; ++round) {
    const auto& [link, original] = wrappings[random() % wrappings.size()];
    std::vector<char> frame(original.begin(), original.end());
    for (int change = 0; change < 3; ++change) frame[random() % 48] = static_cast<char>(random());
    const Bytes bytes = std::as_bytes(std::span(frame));
    Datagram datagram;
    if (parse_frame(link, bytes, datagram) != FrameKind::udp) continue;
    ASSERT_LE(datagram.payload.data() + datagram.payload.size(), bytes.data() + bytes.size());
  }
}

TEST(frame, a_built_frame_has_the_group_address_a_checksum_and_padding) {
  for (std::size_t size = 0; size < 1473; ++size) {
    const std::string payload(size, 'p');
    std::vector<std::byte> space(1514, std::byte{0xEE});
    std::string frame(as_text(build_udp_frame(space, {as_bytes(payload), sender, group})));
    std::uint32_t sum = 0;
    for (std::size_t at = 14; at < 34; at += 2) sum += load_big16(&as_bytes(frame)[at]);
    ASSERT_EQ((sum & 0xFFFF) + (sum >> 16), 0xFFFFU);

    std::string expected = integer(0x01005E360C6F, 6) + integer(0x020000000001, 6) +
                           typed({0x0800}) + ip_packet(payload);
    expected.resize(std::max<std::size_t>(expected.size(), 60));
    ASSERT_EQ(frame.replace(24, 2, 2, 0), expected);
  }
  EXPECT_EQ(group_mac(0xE9D71503), (MacAddress{0x01, 0x00, 0x5E, 0x57, 0x15, 0x03}));
}

TEST(frame, checksums_agree_with_a_plain_sum_and_catch_any_changed_bit) {
  std::mt19937 random(1);
  const auto holds = [](const std::string& frame) {
    IpPacket packet;
    Datagram datagram;
    return parse_frame(LinkType::ethernet, as_bytes(frame), packet, datagram) == FrameKind::udp &&
           ip_checksum_holds(packet) && udp_checksum_holds(packet);
  };
  // Two bytes take every value, so the sum that must be sent as 0xFFFF is among them.
  for (std::uint32_t round = 0; round < 0x10000 + 1473; ++round) {
    std::string payload = integer(round, 2);
    if (round >= 0x10000) payload.resize(round - 0x10000, static_cast<char>(random()));
    std::array<std::byte, 1514> space{};
    std::string frame(as_text(build_udp_frame(
        space, {own_mac, peer_mac}, {as_bytes(payload), sender, group}, Checksums::ip_and_udp)));
    ASSERT_EQ(frame, udp_frame({}, sender, group, payload));
    ASSERT_TRUE(holds(frame));
    char& byte = frame[14 + random() % (28 + payload.size())];
    byte = static_cast<char>(byte ^ 1 << random() % 8);
    ASSERT_FALSE(holds(frame)) << round;
  }
}

TEST(endpoint, is_read_and_written) {
  EXPECT_EQ(parse_endpoint("233.54.12.111:26477"), group);
  EXPECT_EQ(to_string(parse_endpoint("localhost:1")), "127.0.0.1:1");
  for (const char* bad : {"", "1.2.3.4", "1.2.3.4:", "1.2.3.4:0", "1.2.3.4:65536", "1.2.3:4",
                          "1.2.3.4:5x", "1.2.3.4:-1", "[::1]:5"}) {
    EXPECT_THROW(static_cast<void>(parse_endpoint(bad)), Error) << bad;
  }
  EXPECT_EQ(parse_interface_address("10.0.0.1/24").address, sender.address);
  EXPECT_EQ(parse_interface_address("10.0.0.1/24").prefix_bits, 24U);
  EXPECT_EQ(parse_interface_address("10.0.0.1").prefix_bits, 32U);
  EXPECT_THROW(static_cast<void>(parse_interface_address("10.0.0.1/33")), Error);
}

}  // namespace
}  // namespace fanwire::port::testing
