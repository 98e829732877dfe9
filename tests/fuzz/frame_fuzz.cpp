// Frames into the UDP parser of every link type, and into a host's ARP and IGMP, among joins,
// leaves, lookups and time. An input is a series of steps: a kind, a length, and so many bytes.
#include <algorithm>

#include "drivers/port/test_frames.hpp"
#include "fuzz.hpp"
#include "port/ip_host.hpp"

namespace fanwire::fuzz {
namespace {

using namespace port;
using namespace port::testing;
using Buffer = std::vector<std::byte>;

enum class Step : std::uint8_t { frame, igmp_message, membership, lookup, wait, link_up, count };

constexpr std::uint32_t first_group = 0xE9FC0000;
constexpr InterfaceAddress wide_ip{own_ip.address, 16};

class Inspector final : public FrameSink {
 public:
  void transmit(Bytes frame) noexcept override {
    require(frame.size() >= frame_bytes_min && frame.size() <= ethernet_header_bytes + mtu_bytes,
            "a frame that is sent has a legal size");
    if (port::load_big16(&frame[12]) == ether_type_arp) return;
    IpPacket packet;
    require(parse_ip(frame.subspan(ethernet_header_bytes), ip_protocol_igmp, packet) ==
                    FrameKind::whole &&
                plain_sum(std::string(as_text(packet.header))) == 0xFFFF &&
                plain_sum(std::string(as_text(packet.body))) == 0xFFFF,
            "a report is well formed");
  }
};

void parse_as_udp(Bytes frame) {
  for (const LinkType link : {LinkType::ethernet, LinkType::linux_cooked, LinkType::linux_cooked_v2,
                              LinkType::raw_ip, LinkType::loopback}) {
    IpPacket packet;
    Datagram datagram;
    if (parse_frame(link, frame, packet, datagram) != FrameKind::udp) continue;
    require(datagram.payload.data() + datagram.payload.size() <= frame.data() + frame.size(),
            "a payload lies within its frame");
    require(ip_checksum_holds(packet) == (plain_sum(std::string(as_text(packet.header))) == 0xFFFF),
            "the IP checksum agrees with a plain sum");
    const std::string summed =
        pseudo_header(packet.source(), packet.destination(), packet.body.size())
            .append(as_text(packet.body));
    require(udp_checksum_holds(packet) == (plain_sum(summed) == 0xFFFF),
            "the UDP checksum agrees with a plain sum");
  }
}

class Run {
 public:
  void take(Step step, Bytes bytes) {
    const unsigned number = bytes.empty() ? 0 : std::to_integer<unsigned>(bytes[0]);
    if (step == Step::frame) hear(bytes);
    if (step == Step::igmp_message && bytes.size() >= 4) {
      const std::string message = std::string(as_text(bytes)).replace(2, 2, 2, 0);
      hear(as_bytes(igmp_frame({}, peer_ip, all_hosts, message)));
    }
    if (step == Step::membership) {
      for (const std::byte byte : bytes) toggle(std::to_integer<unsigned>(byte));
    }
    if (step == Step::lookup) {
      for (std::uint32_t index = 0; index < 2 * bytes.size(); ++index) {
        static_cast<void>(host_.resolve(peer_ip + 64 * number + index, now_));
      }
    }
    if (step == Step::wait) now_ += std::chrono::milliseconds(5 * number * number);
    if (step == Step::link_up) host_.on_link_up(now_);
    host_.on_timer(now_);
    require(host_.next_deadline() >= now_, "no timer is left overdue");
  }

  /// Left alone, a host falls silent.
  void finish() {
    for (int timer = 0; host_.next_deadline() != never; ++timer) {
      require(timer < 10'000, "the timers run out");
      now_ = host_.next_deadline();
      host_.on_timer(now_);
    }
  }

 private:
  void hear(Bytes bytes) {
    const Buffer frame(bytes.begin(), bytes.end());
    parse_as_udp(frame);
    host_.on_frame(frame, vlan_of(frame, std::nullopt), now_);
  }

  /// Four groups, each from anyone or from 63 sources.
  void toggle(unsigned which) {
    const std::uint32_t address = first_group + which % 4;
    const std::uint32_t source = which / 4;
    if (std::erase(joined_, which) != 0) {
      host_.igmp().leave(address, source, now_);
    } else if (joined_.size() < Igmp::memberships_max) {
      joined_.push_back(which);
      host_.igmp().join(address, source, now_);
    }
  }

  Inspector wire_;
  IpHost host_{own_mac, {.ip = wide_ip, .gateway = peer_ip}, 1, wire_};
  Instant now_ = {};
  std::vector<unsigned> joined_;
};

std::string step(Step kind, const std::string& bytes) {
  return integer(static_cast<std::uint8_t>(kind), 1) + integer(bytes.size(), 2) + bytes;
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string joins = step(Step::membership, {0, 5, 9});
  const std::string wait = step(Step::wait, {50});
  return {
      step(Step::frame, udp_frame({.vlan = 7}, sender, group, "synthetic")),
      step(Step::lookup, {0}) + step(Step::frame, arp_frame({}, 1, peer_ip, own_ip.address)) + wait,
      joins + step(Step::frame, igmp_frame({}, peer_ip, all_hosts, v2_message(0x11, 0, 9))) + wait,
      joins + step(Step::igmp_message, v3_query(0, 10)) + wait + step(Step::link_up, {}) + joins,
      joins + step(Step::igmp_message, v3_query(first_group + 1, 10, {1, 2, 3})) + wait,
  };
}

}  // namespace fanwire::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using fanwire::fuzz::Step;
  fanwire::fuzz::Run run;
  for (fanwire::Bytes rest = std::as_bytes(std::span(data, size)); rest.size() >= 3;) {
    const auto kind = std::to_integer<unsigned>(rest[0]) % static_cast<unsigned>(Step::count);
    const std::size_t length =
        std::min<std::size_t>(fanwire::port::load_big16(&rest[1]), rest.size() - 3);
    run.take(static_cast<Step>(kind), rest.subspan(3, length));
    rest = rest.subspan(3 + length);
  }
  run.finish();
  return 0;
}
