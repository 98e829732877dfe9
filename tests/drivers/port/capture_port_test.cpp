#include "port/capture_port.hpp"

#include <gtest/gtest.h>

#include "test_bytes.hpp"

namespace fanwire::port::testing {
namespace {

using Payloads = std::vector<std::string>;

constexpr TimeNs start_ns = 1'700'000'000'000'000'000;
constexpr Endpoint other_group{group.address, 53};

InputFile input(const std::string& content) { return InputFile(ScratchFile(content).path()); }

std::string pcapng_block(std::uint32_t type, std::string body) {
  body.resize((body.size() + 3) / 4 * 4);
  const std::string length = integer(body.size() + 12, 4);
  return integer(type, 4) + length + body + length;
}

std::string pcapng_file(const std::string& frame, TimeNs time) {
  const std::string nanoseconds = integer(9, 2) + integer(1, 2) + integer(0x09000000, 4);
  return pcapng_block(0x0A0D0D0A, integer(0x1A2B3C4D00010000, 8) + integer(~0ULL, 8)) +
         pcapng_block(1, integer(1, 2) + integer(0, 6) + nanoseconds + integer(0, 4)) +
         pcapng_block(6, integer(0, 4) + integer(static_cast<std::uint64_t>(time), 8) +
                             integer(frame.size(), 4) + integer(frame.size(), 4) + frame);
}

TEST(capture_port, every_container_gives_the_datagram_and_its_time) {
  const std::string packet = ip_packet("hello");
  const std::string frame = ethernet(packet);
  const std::vector<std::pair<std::string, TimeNs>> files{
      {pcap_file({frame}), start_ns + 1000},
      {pcap_file({frame}, {.big_endian = true}), start_ns + 1000},
      {pcap_file({frame}, {.nanoseconds = true}), start_ns + 1007},
      {pcap_file({frame}, {.big_endian = true, .nanoseconds = true}), start_ns + 1007},
      {pcap_file({frame}, {.seconds = 3'000'000'000}), 3'000'000'000'000'001'000},
      {pcap_file({cooked(packet)}, {.link = 113}), start_ns + 1000},
      {pcap_file({cooked_v2(packet)}, {.link = 276}), start_ns + 1000},
      {pcap_file({packet}, {.link = 101}), start_ns + 1000},
      {pcap_file({packet}, {.link = 228}), start_ns + 1000},
      {pcap_file({integer(2, 4, false) + packet}, {.link = 0}), start_ns + 1000},
      {pcapng_file(frame, start_ns + 9), start_ns + 9}};
  for (const auto& [content, time] : files) {
    InputFile file = input(content);
    ASSERT_TRUE(is_capture(file));
    CapturePort port(std::move(file), "udp port 26477");
    const auto burst = port.receive();
    ASSERT_EQ(burst.size(), 1U);
    EXPECT_EQ(as_text(burst[0].payload), "hello");
    EXPECT_EQ(burst[0].time, time);
    EXPECT_TRUE(port.exhausted());
    EXPECT_FALSE(port.cut());
  }
}

TEST(capture_port, bursts_of_the_largest_datagrams_stay_intact) {
  Payloads payloads;
  std::vector<std::string> frames;
  for (char letter = 0; letter < 100; ++letter) {
    payloads.emplace_back(letter % 3 == 0 ? udp_payload_bytes_max : 10, letter);
    frames.push_back(ethernet(ip_packet(payloads.back())));
  }
  CapturePort port(input(pcap_file(frames)));
  EXPECT_TRUE(drain(port) == payloads);
}

TEST(capture_port, skipped_frames_are_counted_by_cause) {
  const std::string whole = ethernet(ip_packet("whole"));
  CapturePort port(input(pcap_file(
      {ethernet(ip_packet("tcp", {.protocol = 6})), ethernet(ip_packet(std::string(200, 's'))),
       ethernet(ip_packet("piece", {.fragment = 0x2000})), whole.substr(0, 44),
       whole + std::string(200, 0)},
      {.snap_bytes = 96})));
  EXPECT_EQ(drain(port), Payloads{"whole"});
  const PortCounters counters = port.counters();
  EXPECT_EQ(counters.frames, 5U);
  EXPECT_EQ(counters.ignored, 1U);
  EXPECT_EQ(counters.snapped, 1U);
  EXPECT_EQ(counters.fragments, 1U);
  EXPECT_EQ(counters.malformed, 1U);
}

TEST(capture_port, a_filter_sees_through_vlan_tags_unless_it_asks_for_them) {
  for (const auto& [link, wrap] :
       {std::pair{1U, &ethernet}, std::pair{113U, &cooked}, std::pair{276U, &cooked_v2}}) {
    const std::string content =
        pcap_file({wrap(ip_packet("plain"), {0x0800}), wrap(ip_packet("tagged"), {0x8100, 0x0800}),
                   wrap(ip_packet("stacked"), {0x88A8, 0x8100, 0x0800}),
                   wrap(ip_packet("other", {.destination = other_group}), {0x8100, 0x0800})},
                  {.link = link});
    const auto filtered = [&](const std::string& filter) {
      CapturePort port(input(content), filter);
      return drain(port);
    };
    EXPECT_EQ(filtered("udp port 26477"), (Payloads{"plain", "tagged", "stacked"}));
    EXPECT_EQ(filtered("not udp port 26477"), Payloads{"other"});
    if (link == 1) {
      EXPECT_EQ(filtered("vlan 141 and udp port 26477"), Payloads{"tagged"});
    }
  }
}

TEST(capture_port, a_cut_keeps_every_whole_record_and_names_where_the_next_began) {
  const std::string frame = ethernet(ip_packet("hello"));
  constexpr std::size_t whole_records = 300;  // More than stdio buffers at once.
  const std::size_t whole_bytes = pcap_file(Payloads(whole_records, frame)).size();
  const std::string content = pcap_file(Payloads(whole_records + 1, frame));
  for (std::size_t size = whole_bytes + 1; size < content.size(); ++size) {
    CapturePort port(input(content.substr(0, size)));
    ASSERT_EQ(drain(port).size(), whole_records);
    EXPECT_EQ(describe(port.cut().value_or(Cut{})),
              "cut short at byte " + std::to_string(whole_bytes) + ": the file ends " +
                  std::to_string(size - whole_bytes) + " bytes into a record");
  }
}

TEST(capture_port, a_damaged_record_ends_the_capture_there) {
  const std::string start = pcap_file({ethernet(ip_packet("hello"))});
  CapturePort port(input(start + std::string(100, '\x7F')));
  const std::optional<CapturedFrame> frame = port.next_frame();
  EXPECT_EQ(frame.value_or(CapturedFrame{}).offset, 24U);
  EXPECT_FALSE(port.next_frame());
  EXPECT_EQ(port.cut().value_or(Cut{}).offset, start.size());
  EXPECT_PRED2(contains, port.cut().value_or(Cut{}).reason, "cannot be read");
}

TEST(capture_port, what_cannot_be_read_is_refused_with_the_cause) {
  const auto refusal = [](const std::string& content, const std::string& filter = {}) {
    return error_of([&] { const CapturePort port(input(content), filter); });
  };
  EXPECT_PRED2(contains, refusal("no capture at all, just some words"), "unknown file format");
  EXPECT_PRED2(contains, refusal(pcap_file({}).substr(0, 10)), "truncated");
  EXPECT_PRED2(contains, refusal(pcap_file({}, {.link = 105})), "holds 802.11 frames");
  EXPECT_PRED2(contains, refusal(pcap_file({}), "udp prot 5"), "bad filter 'udp prot 5'");
  for (const char* content : {"", "\xA1", "plain text"}) {
    InputFile file = input(content);
    EXPECT_FALSE(is_capture(file));
  }
}

}  // namespace
}  // namespace fanwire::port::testing
