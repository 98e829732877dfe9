// MoldUDP64 and IEX-TP packets, told apart by content.
#pragma once

#include "feed/mold.hpp"
#include "feed/packet.hpp"

namespace fanwire::feed {

struct MoldFraming {
  static constexpr std::size_t prefix_bytes = length_bytes;

  [[nodiscard, gnu::always_inline]] static SessionId session_at(const std::byte* name) noexcept {
    return {load_little<std::uint64_t>(name), load_little<std::uint16_t>(name + 8),
            Transport::mold};
  }

  [[nodiscard]] static mold::SessionName name_of(const SessionId& id) noexcept {
    mold::SessionName name;
    std::memcpy(name.data(), &id.high, sizeof id.high);
    std::memcpy(name.data() + sizeof id.high, &id.low, sizeof id.low);
    return name;
  }

  [[gnu::always_inline]] static bool read_header(Bytes datagram, Packet& packet) noexcept {
    if (datagram.size() < mold::header_bytes) return false;
    const mold::Header header = mold::read_header(datagram.data());
    const bool ends = header.count == mold::end_of_session;
    packet = {.session = session_at(datagram.data()),
              .first = header.number,
              .count = ends ? 0U : header.count,
              .ends_session = ends,
              .blocks = datagram.subspan(mold::header_bytes)};
    // Names are ASCII. That keeps IEX-TP, and other traffic of a heartbeat's size, from passing.
    return ((packet.session.high | packet.session.low) & 0x8080'8080'8080'8080) == 0;
  }

  [[gnu::always_inline]] static Bytes message_at(const std::byte* block) noexcept {
    return {block + length_bytes, load_big16(block)};
  }

  static std::size_t write_request(std::byte* at, const SessionId& session, std::uint64_t first,
                                   std::uint64_t count) noexcept {
    const auto wanted = static_cast<std::uint16_t>(std::min<std::uint64_t>(count, mold::count_max));
    mold::write_header(at, {name_of(session), first, wanted});
    return mold::header_bytes;
  }
};

struct IexFraming {
  static constexpr std::size_t prefix_bytes = length_bytes;
  static constexpr std::size_t header_bytes = 40;

  [[gnu::always_inline]] static bool read_header(Bytes datagram, Packet& packet) noexcept {
    const std::byte* const header = datagram.data();
    // Version 1, and a message protocol of 0x80NN.
    if (datagram.size() < header_bytes ||
        (load_little<std::uint32_t>(header) & 0xFF00'00FF) != 0x8000'0001 ||
        datagram.size() != header_bytes + load_little<std::uint16_t>(header + 12)) {
      return false;
    }
    packet = {.session = {load_little<std::uint64_t>(header + 4),
                          load_little<std::uint16_t>(header + 2), Transport::iex},
              .first = load_little<std::uint64_t>(header + 24),
              .count = load_little<std::uint16_t>(header + 14),
              .send_time = load_little<TimeNs>(header + 32),
              .blocks = datagram.subspan(header_bytes)};
    return packet.send_time >= 0;
  }

  [[gnu::always_inline]] static Bytes message_at(const std::byte* block) noexcept {
    return {block + length_bytes, load_little<std::uint16_t>(block)};
  }

  /// A gap-fill request for one range.
  static std::size_t write_request(std::byte* at, const SessionId& session, std::uint64_t first,
                                   std::uint64_t count) noexcept {
    constexpr std::uint16_t version_and_type = 0x0101;
    // One request can bring many segments, which must not swamp the port.
    constexpr std::uint64_t count_max = 1024;
    const std::byte* const start = at;
    const auto put = [&](auto field) {
      std::memcpy(at, &field, sizeof field);
      at += sizeof field;
    };
    put(version_and_type);
    put(session.low);
    put(session.high);
    put(std::uint32_t{1});
    put(first);
    put(first + std::min(count, count_max) - 1);
    return static_cast<std::size_t>(at - start);
  }
};

/// False unless the datagram is exactly one packet of either.
[[nodiscard]] inline bool parse_packet(Bytes datagram, Packet& packet) noexcept {
  return parse_as<MoldFraming>(datagram, packet) || parse_as<IexFraming>(datagram, packet);
}

// These two are for what parse_packet gave.

[[nodiscard]] inline Bytes first_message(const Packet& packet) noexcept {
  return packet.session.transport == Transport::mold ? MoldFraming::message_at(packet.blocks.data())
                                                     : IexFraming::message_at(packet.blocks.data());
}

inline void skip_to(Packet& packet, std::uint64_t number) noexcept {
  packet.session.transport == Transport::mold ? skip_as<MoldFraming>(packet, number)
                                              : skip_as<IexFraming>(packet, number);
}

}  // namespace fanwire::feed
