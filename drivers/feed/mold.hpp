// The layout of MoldUDP64 packets.
#pragma once

#include <algorithm>
#include <array>

#include "feed/wire.hpp"

namespace fanwire::feed::mold {

inline constexpr std::size_t session_bytes = 10;
inline constexpr std::size_t number_offset = 10;
inline constexpr std::size_t count_offset = 18;
/// Each message follows the header as a block: see `write_block`.
inline constexpr std::size_t header_bytes = 20;
inline constexpr std::uint16_t end_of_session = 0xFFFF;
inline constexpr std::uint16_t count_max = 0xFFFE;

using SessionName = std::array<char, session_bytes>;

/// The first ten bytes of `text`, with spaces on the right.
[[nodiscard]] inline SessionName session_name(std::string_view text) noexcept {
  SessionName name;
  name.fill(' ');
  std::ranges::copy(text.substr(0, session_bytes), name.begin());
  return name;
}

/// A heartbeat, an end of session and a request are a header alone.
struct Header {
  SessionName session = {};
  std::uint64_t number = 0;  ///< Of the first message; with none, of the next.
  std::uint16_t count = 0;   ///< Messages carried or wanted, or `end_of_session`.
};

inline void write_header(std::byte* at, const Header& header) noexcept {
  std::memcpy(at, header.session.data(), session_bytes);
  store_big(at + number_offset, header.number, 8);
  store_big(at + count_offset, header.count, 2);
}

/// There must be `header_bytes` to read.
[[nodiscard]] inline Header read_header(const std::byte* at) noexcept {
  Header header = {.number = load_big64(at + number_offset),
                   .count = load_big16(at + count_offset)};
  std::memcpy(header.session.data(), at, session_bytes);
  return header;
}

/// Writes a message of under 64 KiB after its length, and returns where the next one goes.
inline std::byte* write_block(std::byte* at, Bytes message) noexcept {
  store_big(at, message.size(), length_bytes);
  return copy_message(at + length_bytes, message);
}

}  // namespace fanwire::feed::mold
