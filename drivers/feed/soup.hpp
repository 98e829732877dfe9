// The framing of SoupBinTCP, and the fields of its packets.
#pragma once

#include <optional>

#include "feed/wire.hpp"

namespace fanwire::feed::soup {

enum class Type : char {
  debug = '+',
  login_request = 'L',
  unsequenced_data = 'U',
  client_heartbeat = 'R',
  logout_request = 'O',
  login_accepted = 'A',
  login_rejected = 'J',
  sequenced_data = 'S',
  server_heartbeat = 'H',
  end_of_session = 'Z',
};

/// The payload of `login_rejected`.
enum class Rejection : char { not_authorized = 'A', no_such_session = 'S' };

inline constexpr std::size_t header_bytes = length_bytes + 1;
inline constexpr std::size_t payload_bytes_max = 0xFFFE;
inline constexpr std::size_t packet_bytes_max = header_bytes + payload_bytes_max;
inline constexpr std::size_t username_bytes = 6;
inline constexpr std::size_t password_bytes = 10;
inline constexpr std::size_t session_bytes = 10;
inline constexpr std::size_t number_bytes = 20;

struct Packet {
  Type type = Type::debug;  ///< As it came, so maybe none of those above.
  Bytes payload;
};

enum class Framing : std::uint8_t {
  whole,
  partial,    ///< More bytes are needed.
  malformed,  ///< A length of 0. Nothing after it can be trusted.
};

/// If `bytes` starts with a whole packet, takes it off.
[[nodiscard]] inline Framing take_packet(Bytes& bytes, Packet& packet) noexcept {
  if (bytes.size() < length_bytes) return Framing::partial;
  const std::size_t length = load_big16(bytes.data());
  if (length == 0) return Framing::malformed;
  if (bytes.size() < length_bytes + length) return Framing::partial;
  packet = {static_cast<Type>(bytes[length_bytes]), bytes.subspan(header_bytes, length - 1)};
  bytes = bytes.subspan(length_bytes + length);
  return Framing::whole;
}

inline void write_header(std::byte* at, Type type, std::size_t payload_bytes) noexcept {
  store_big(at, payload_bytes + 1, length_bytes);
  at[length_bytes] = static_cast<std::byte>(type);
}

/// Writes a packet, whose payload has at most `payload_bytes_max`, and returns its end.
inline std::byte* write_packet(std::byte* at, Type type, Bytes payload = {}) noexcept {
  write_header(at, type, payload.size());
  return copy_message(at + header_bytes, payload);
}

// Text below is without its padding. What is written is cut to the size of its field.

struct Credentials {
  std::string username = {};
  std::string password = {};
};

/// A place in a session: what a login asks for, and what its acceptance grants.
struct Place {
  std::string session = {};  ///< In a request, empty means the current one.
  std::uint64_t number = 1;  ///< Of the next message. In a request, 0 means the live end.
};

struct Login {
  Credentials credentials = {};
  Place place = {};
};

// These give whole packets.
[[nodiscard]] std::string login_request(const Login& login);
[[nodiscard]] std::string login_accepted(const Place& place);
[[nodiscard]] std::string login_rejected(Rejection reason);

// These take a packet's payload, padded on either side, and give nothing if it is malformed.
/// It takes version 4.10's longer form too. A blank number is 0, and one beyond 64 bits is the
/// largest.
[[nodiscard]] std::optional<Login> parse_login_request(Bytes payload);
[[nodiscard]] std::optional<Place> parse_login_accepted(Bytes payload);

/// Without regard to case, as the protocol says, and in a time that does not tell where they
/// differ.
[[nodiscard]] bool matches(const Credentials& one, const Credentials& other) noexcept;

}  // namespace fanwire::feed::soup
