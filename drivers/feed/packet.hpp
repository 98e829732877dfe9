// MoldUDP64 and IEX-TP packets, told apart by content.
#pragma once

#include <compare>

#include "feed/mold.hpp"

namespace fanwire::feed {

namespace iex {
inline constexpr std::size_t header_bytes = 40;
}  // namespace iex

enum class Transport : std::uint8_t { mold, iex };

/// What a packet's header says of its session.
struct SessionId {
  std::uint64_t high = 0;  // MoldUDP64: the name's first 8 bytes. IEX-TP: session << 32 | channel.
  std::uint16_t low = 0;   // MoldUDP64: its last 2. IEX-TP: the message protocol.
  Transport transport = Transport::mold;

  auto operator<=>(const SessionId&) const = default;

  /// False if the headers alone show two different feeds.
  [[nodiscard]] bool may_follow(const SessionId& other) const noexcept {
    if (transport != other.transport) return false;
    return transport == Transport::mold ||
           (low == other.low && ((high ^ other.high) & 0xFFFF'FFFF) == 0);
  }
};

[[nodiscard]] inline Bytes message_at(const std::byte* block, Transport transport) noexcept {
  return {block + length_bytes,
          transport == Transport::mold ? load_big16(block) : load_little<std::uint16_t>(block)};
}

/// A well-formed packet. With no messages it is a heartbeat, and `first` is the next number.
struct Packet {
  SessionId session;
  std::uint64_t first = 0;
  std::uint32_t count = 0;
  bool ends_session = false;
  TimeNs send_time = 0;  // IEX-TP only.
  Bytes blocks;

  [[nodiscard]] std::uint64_t end() const noexcept { return first + count; }
  [[nodiscard]] Bytes first_message() const noexcept {
    return message_at(blocks.data(), session.transport);
  }
  /// Drops the messages before `number`, which must not be past the end.
  void skip_to(std::uint64_t number) noexcept {
    for (; first < number; ++first, --count) {
      blocks = blocks.subspan(length_bytes + first_message().size());
    }
  }
};

template <Transport transport>
[[nodiscard]] inline bool blocks_fit(Bytes blocks, std::uint32_t count) noexcept {
  std::size_t offset = 0;
  for (; count != 0 && offset + length_bytes <= blocks.size(); --count) {
    offset += length_bytes + message_at(blocks.data() + offset, transport).size();
  }
  return count == 0 && offset == blocks.size();
}

/// False unless the datagram is exactly one packet.
[[nodiscard, gnu::always_inline]] inline bool parse_packet(Bytes datagram,
                                                           Packet& packet) noexcept {
  if (datagram.size() < mold::header_bytes) return false;
  const std::byte* const header = datagram.data();
  // Version 1 and a message protocol of 0x80NN, neither of which is a letter of a session's name.
  if ((load_little<std::uint32_t>(header) & 0xFF00'00FF) == 0x8000'0001) {
    if (datagram.size() != iex::header_bytes + load_little<std::uint16_t>(header + 12)) {
      return false;
    }
    packet = {.session = {load_little<std::uint64_t>(header + 4),
                          load_little<std::uint16_t>(header + 2), Transport::iex},
              .first = load_little<std::uint64_t>(header + 24),
              .count = load_little<std::uint16_t>(header + 14),
              .send_time = load_little<TimeNs>(header + 32),
              .blocks = datagram.subspan(iex::header_bytes)};
    if (packet.send_time < 0 || !blocks_fit<Transport::iex>(packet.blocks, packet.count)) {
      return false;
    }
  } else {
    const std::uint16_t count = load_big16(header + mold::count_offset);
    packet = {.session = {load_little<std::uint64_t>(header),
                          load_little<std::uint16_t>(header + 8), Transport::mold},
              .first = load_big64(header + mold::number_offset),
              .count = count == mold::end_of_session ? 0U : count,
              .ends_session = count == mold::end_of_session,
              .blocks = datagram.subspan(mold::header_bytes)};
    // Names are ASCII. That keeps other traffic of a heartbeat's size from passing for one.
    if (((packet.session.high | packet.session.low) & 0x8080'8080'8080'8080) != 0 ||
        !blocks_fit<Transport::mold>(packet.blocks, packet.count)) {
      return false;
    }
  }
  return static_cast<std::int64_t>(packet.first) > 0;
}

}  // namespace fanwire::feed
