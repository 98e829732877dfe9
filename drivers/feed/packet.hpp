// What a feed's datagram says, in any protocol.
#pragma once

#include <compare>
#include <concepts>

#include "fanwire/types.hpp"

namespace fanwire::feed {

/// Journals store these numbers.
enum class Transport : std::uint8_t { mold = 0, iex = 1, custom = 2 };

/// What a packet's header says of its session. Each session numbers its messages from 1.
struct SessionId {
  /// Custom: the session's number. MoldUDP64: the name's first 8 bytes. IEX-TP: session << 32 |
  /// channel.
  std::uint64_t high = 0;
  /// Custom: a channel, or 0. MoldUDP64: the name's last 2 bytes. IEX-TP: the message protocol.
  std::uint16_t low = 0;
  Transport transport = Transport::custom;

  auto operator<=>(const SessionId&) const = default;

  /// False if the headers alone show two different feeds.
  [[nodiscard]] bool may_follow(const SessionId& other) const noexcept {
    if (transport != other.transport) return false;
    if (transport == Transport::mold) return true;
    return low == other.low &&
           (transport == Transport::custom || ((high ^ other.high) & 0xFFFF'FFFF) == 0);
  }
};

/// With no messages it is a heartbeat or an end of session, and `first` is the next number.
struct Packet {
  SessionId session = {};
  std::uint64_t first = 0;
  std::uint32_t count = 0;
  bool ends_session = false;
  TimeNs send_time = 0;  ///< IEX-TP's, by which its restarts are known. Others leave it 0.
  Bytes blocks = {};     ///< Exactly `count` messages, each with whatever frames it.

  [[nodiscard]] std::uint64_t end() const noexcept { return first + count; }
};

/// How a protocol lays out its datagrams.
template <class F>
concept Framing = requires(Bytes datagram, Packet& packet, const std::byte* block) {
  /// Fills in the packet, or says that the datagram is not one. It need not check the blocks.
  { F::read_header(datagram, packet) } -> std::same_as<bool>;
  /// The payload of the block that starts here, at whose end the next block starts. It may read
  /// `prefix_bytes` to tell, and no more.
  { F::message_at(block) } -> std::same_as<Bytes>;
  requires F::prefix_bytes > 0;
};

/// Walks a packet's blocks, to see that they are as many as its header says, and fill it.
template <Framing F>
class BlockCheck {
 public:
  BlockCheck() = default;
  explicit BlockCheck(const Packet& packet) noexcept
      : rest_(packet.blocks.data()), end_(rest_ + packet.blocks.size()), left_(packet.count) {}

  /// Passes the next message, and sets `message` to it. False if there is none that is whole.
  [[gnu::always_inline]] bool step(Bytes& message) noexcept {
    const auto room = static_cast<std::size_t>(end_ - rest_);
    if (room < F::prefix_bytes) return false;
    message = F::message_at(rest_);
    const std::size_t size = static_cast<std::size_t>(message.data() - rest_) + message.size();
    if (size < F::prefix_bytes || size > room || message.size() > payload_bytes_max) return false;
    rest_ += size;
    --left_;
    return true;
  }

  /// Walks what is left.
  [[nodiscard, gnu::always_inline]] bool holds() noexcept {
    for (Bytes message; step(message);) {
    }
    return left_ == 0 && rest_ == end_;
  }

 private:
  const std::byte* rest_ = nullptr;
  const std::byte* end_ = nullptr;
  std::uint32_t left_ = 0;
};

/// False unless the datagram is exactly one packet.
template <Framing F>
[[nodiscard, gnu::always_inline]] inline bool parse_as(Bytes datagram, Packet& packet) noexcept {
  return F::read_header(datagram, packet) && BlockCheck<F>(packet).holds() &&
         static_cast<std::int64_t>(packet.first) > 0;
}

/// Drops the messages before `number`, which must not be past the end.
template <Framing F>
[[gnu::always_inline]] inline void skip_as(Packet& packet, std::uint64_t number) noexcept {
  const std::byte* const end = packet.blocks.data() + packet.blocks.size();
  for (; packet.first < number; ++packet.first, --packet.count) {
    const Bytes message = F::message_at(packet.blocks.data());
    packet.blocks = {message.data() + message.size(), end};
  }
}

}  // namespace fanwire::feed
