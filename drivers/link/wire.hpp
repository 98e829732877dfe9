// The layout of each type of datagram. docs/link.md gives it in full.
#pragma once

#include "link/asks.hpp"
#include "link/fields.hpp"

namespace fanwire::link::wire {

inline constexpr std::uint16_t magic = 0x5746;  // "FW"

enum Type : std::uint8_t { reject, hello, cookie, open, reset, data, heartbeat, ack, ask, close };
/// Added to the type of a datagram that a secret protects.
inline constexpr std::uint8_t protected_bit = 0x80;

/// The same in every version, as is all of a reject.
struct Header {
  std::uint16_t mark = magic;
  std::uint8_t version = link::version;
  std::uint8_t flagged_type = 0;
  ConnectionId id{};

  [[nodiscard]] std::uint8_t type() const noexcept { return flagged_type & (protected_bit - 1); }
  [[nodiscard]] bool is_protected() const noexcept { return flagged_type >= protected_bit; }
};
inline constexpr std::size_t header_bytes = 12;
inline constexpr std::size_t session_header_bytes = header_bytes + 8;
inline constexpr std::size_t tag_bytes = 16;

template <class Io>
void fields(Io& io, Header& header) {
  io(header.mark, header.version, header.flagged_type, header.id);
}

[[nodiscard]] inline Header make_header(std::uint8_t type, bool is_protected, ConnectionId id) {
  return {.flagged_type = static_cast<std::uint8_t>(type | (is_protected ? protected_bit : 0)),
          .id = id};
}

[[nodiscard]] inline std::optional<Header> read_header(Bytes datagram) noexcept {
  Header header;
  Reader reader(datagram);
  reader(header);
  if (!reader.sound() || header.mark != magic) return std::nullopt;
  return header;
}

enum class Rejection : std::uint8_t { other_version, wrong_secret, secret_needed, secret_unwanted };

using PublicKey = std::array<std::uint8_t, 32>;

struct Ticket {
  std::uint64_t issued = 0;
  std::array<std::uint8_t, tag_bytes> proof{};
};

struct Hello {
  std::uint64_t echo = 0;
  std::array<std::uint8_t, 57> padding{};  // It pays for the cookie.
};

struct Cookie {
  std::uint64_t echo = 0;
  Ticket ticket;
  PublicKey public_key{};
  bool has_aes = false;
};

struct Open {
  Ticket ticket;
  PublicKey public_key{};
  std::uint16_t datagram_bytes = 0;
  std::uint16_t window_datagrams = 0;
  std::uint16_t heartbeat_ms = 0;
  bool uses_aes = false;
};

template <class Io>
void fields(Io& io, Hello& body) {
  io(body.echo, body.padding);
}

template <class Io>
void fields(Io& io, Cookie& body) {
  io(body.echo, body.ticket.issued, body.ticket.proof, body.public_key, body.has_aes);
}

template <class Io>
void fields(Io& io, Open& body) {
  io(body.ticket.issued, body.ticket.proof, body.public_key, body.datagram_bytes,
     body.window_datagrams, body.heartbeat_ms, body.uses_aes);
}

/// Begins data and heartbeats. An acknowledgement echoes the newest.
struct Stamp {
  bool wants_ack = false;
  std::uint32_t time = 0;        ///< In `tick`s, and later in each datagram than in the last.
  std::uint32_t sent_bytes = 0;  ///< With this datagram.
};
inline constexpr Duration tick{256};

/// A window is larger only on a long path.
inline constexpr std::size_t usual_window_datagrams = 2048;

/// How long a receiver may wait before it acknowledges data, unless it is asked to.
inline constexpr Duration ack_delay = std::chrono::milliseconds(4);

struct Data {
  Stamp stamp;
  std::uint64_t number = 0;
  std::uint16_t carried = 0;
};
inline constexpr std::size_t data_head_bytes = 19;

struct Heartbeat {
  Stamp stamp;
  std::uint64_t sent = 0;         ///< The number of the next data datagram.
  std::uint16_t probe_bytes = 0;  ///< A heartbeat padded to this size went just before.
  Sequence last_seq = 0;
  std::optional<Bookmark> bookmark;
  ChunkReceipt asks;
  std::string_view standing;
};

struct Hole {
  std::uint16_t after = 0;  ///< So many datagrams since the last hole have arrived.
  std::uint16_t size = 0;
};
inline constexpr std::size_t holes_max = 100;

struct Ack {
  bool wants_heartbeat = false;
  bool probe_arrived = false;
  std::uint32_t echo_time = 0;
  std::uint32_t echo_bytes = 0;
  std::uint32_t held_us = 0;
  std::uint32_t received_bytes = 0;
  std::uint32_t needless_repairs = 0;
  std::uint64_t received = 0;
  std::uint16_t room = 0;  ///< Datagrams from `received` on that the window takes.
  // Holes follow, to the end.
};

template <class Io>
void fields(Io& io, Stamp& stamp) {
  io(stamp.wants_ack, stamp.time, stamp.sent_bytes);
}

template <class Io>
void fields(Io& io, Data& body) {
  io(body.stamp, body.number, body.carried);
}

template <class Io>
void fields(Io& io, Heartbeat& body) {
  io(body.stamp, body.sent, body.probe_bytes, body.last_seq, body.bookmark, body.asks.next,
     body.asks.later, body.standing);
}

template <class Io>
void fields(Io& io, Hole& hole) {
  io(hole.after, hole.size);
}

template <class Io>
void fields(Io& io, Ack& body) {
  io(body.wants_heartbeat, body.probe_arrived, body.echo_time, body.echo_bytes, body.held_us,
     body.received_bytes, body.needless_repairs, body.received, body.room);
}

/// Room for the body of any datagram but data and probes.
using SmallBody = std::array<std::byte, datagram_bytes_min - session_header_bytes - tag_bytes>;
static_assert(sizeof(std::uint64_t) + chunk_bytes_max <= SmallBody{}.size());
static_assert(sizeof(Ack) + holes_max * sizeof(Hole) <= SmallBody{}.size());

}  // namespace fanwire::link::wire
