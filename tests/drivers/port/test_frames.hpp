// Builds ARP, IGMP and checksummed UDP frames as the RFCs draw them, apart from the code under
// test.
#pragma once

#include <utility>

#include "port/station.hpp"
#include "test_bytes.hpp"

namespace fanwire::port::testing {

using Frames = std::vector<std::string>;
using Addresses = std::vector<std::uint32_t>;

// From the ranges that are set aside for documentation.
inline constexpr InterfaceAddress own_ip{0xC0000202, 24};
inline constexpr std::uint32_t peer_ip = 0xC0000201;
inline constexpr std::uint32_t distant_ip = 0xC6336401;
inline constexpr MacAddress own_mac{2, 0, 0, 0, 0, 2};
inline constexpr MacAddress peer_mac{2, 0, 0, 0, 0, 1};
inline constexpr std::uint32_t all_hosts = 0xE0000001;

inline std::string text(const MacAddress& mac) { return {mac.begin(), mac.end()}; }

inline std::string multicast_mac(std::uint32_t address) {
  return integer(0x01005E000000 | (address & 0x7FFFFF), 6);
}

inline std::uint32_t plain_sum(const std::string& bytes) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    sum += std::uint32_t{static_cast<std::uint8_t>(bytes[at])} << (at % 2 == 0 ? 8 : 0);
    sum = (sum & 0xFFFF) + (sum >> 16);
  }
  return sum;
}

inline std::string with_checksum(std::string bytes, std::size_t at) {
  return bytes.replace(at, 2, integer(~plain_sum(bytes), 2));
}

struct Hop {
  std::string to = text(own_mac);
  std::string from = text(peer_mac);
  std::uint16_t vlan = 0;
  std::uint8_t ttl = 64;
};

inline std::string framed(const Hop& hop, std::uint16_t type, const std::string& packet) {
  const std::string tag = hop.vlan != 0 ? integer(0x8100, 2) + integer(hop.vlan, 2) : "";
  std::string frame = hop.to + hop.from + tag + integer(type, 2) + packet;
  frame.resize(std::max<std::size_t>(frame.size(), 60));
  return frame;
}

inline std::string arp_frame(const Hop& hop, std::uint16_t operation, std::uint32_t from,
                             std::uint32_t about) {
  return framed(hop, 0x0806,
                integer(0x000108000604, 6) + integer(operation, 2) + hop.from + integer(from, 4) +
                    (operation == 2 ? hop.to : std::string(6, 0)) + integer(about, 4));
}

inline std::string pseudo_header(std::uint32_t from, std::uint32_t to, std::size_t udp_bytes) {
  return integer(from, 4) + integer(to, 4) + integer(17, 2) + integer(udp_bytes, 2);
}

inline std::string udp_frame(const Hop& hop, Endpoint from, Endpoint to,
                             const std::string& payload) {
  const std::size_t size = 8 + payload.size();
  std::string udp =
      integer(from.port, 2) + integer(to.port, 2) + integer(size, 2) + integer(0, 2) + payload;
  const std::uint32_t sum = plain_sum(pseudo_header(from.address, to.address, size) + udp);
  udp.replace(6, 2, integer(sum == 0xFFFF ? sum : ~sum, 2));
  const std::string ip = integer(0x4500, 2) + integer(20 + size, 2) + integer(0x4000, 4) +
                         integer(hop.ttl, 1) + integer(0x110000, 3) + integer(from.address, 4) +
                         integer(to.address, 4);
  return framed(hop, 0x0800, with_checksum(ip, 10) + udp);
}

/// It sets `hop`'s destination, and the message's checksum.
inline std::string igmp_frame(Hop hop, std::uint32_t from, std::uint32_t to,
                              const std::string& message) {
  hop.to = multicast_mac(to);
  const std::string ip = integer(0x46C0, 2) + integer(24 + message.size(), 2) + integer(0x4000, 4) +
                         integer(0x01020000, 4) + integer(from, 4) + integer(to, 4) +
                         integer(0x94040000, 4);
  return framed(hop, 0x0800, with_checksum(ip, 10) + with_checksum(message, 2));
}

inline std::string v2_message(std::uint8_t type, std::uint32_t about, std::uint8_t tenths = 0) {
  return integer(type, 1) + integer(tenths, 1) + integer(0, 2) + integer(about, 4);
}

inline std::string listed(const Addresses& addresses) {
  std::string bytes;
  for (const std::uint32_t address : addresses) bytes += integer(address, 4);
  return bytes;
}

inline std::string v3_query(std::uint32_t about, std::uint8_t code, const Addresses& sources = {},
                            std::uint8_t robustness = 2, std::uint8_t interval_s = 125) {
  return v2_message(0x11, about, code) + integer(robustness, 1) + integer(interval_s, 1) +
         integer(sources.size(), 2) + listed(sources);
}

enum RecordType : std::uint8_t { is_in = 1, is_ex, to_in, to_ex, allow, block };

struct GroupRecord {
  RecordType type;
  std::uint32_t group;
  Addresses sources = {};
};

inline std::string v3_report(const std::vector<GroupRecord>& records) {
  std::string message = integer(0x22, 1) + integer(records.size(), 7);
  for (const GroupRecord& record : records) {
    message += integer(record.type, 1) + integer(record.sources.size(), 3) +
               integer(record.group, 4) + listed(record.sources);
  }
  return message;
}

class Recorder final : public FrameSink {
 public:
  void transmit(Bytes frame) noexcept override { frames_.emplace_back(as_text(frame)); }
  Frames take() { return std::exchange(frames_, {}); }

 private:
  Frames frames_;
};

}  // namespace fanwire::port::testing
