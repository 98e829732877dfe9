// The sending side of MoldUDP64, with no I/O and no clock of its own.
#pragma once

#include "out/reader.hpp"

namespace fanwire::out {

/// Takes packets that are built in place.
class PacketSink {
 public:
  virtual ~PacketSink() = default;
  [[nodiscard]] virtual std::byte* slot() = 0;
  /// `messages` is 0 for a heartbeat or an end of session.
  virtual void push(std::size_t size, std::uint16_t messages) = 0;
  /// No packet can hold this message, so its number is a hole.
  virtual void refuse(const Place& place, std::size_t size) = 0;
};

/// A sink for a Reader.
class MoldDownstream {
 public:
  /// An end is sent this often at once, as it may be the last that a receiver hears of the session.
  static constexpr int end_repeats = 3;

  MoldDownstream(PacketSink& sink, std::size_t packet_bytes_max, Duration heartbeat,
                 const std::optional<Place>& place)
      : sink_(sink), packet_bytes_max_(packet_bytes_max), heartbeat_(heartbeat), place_(place) {}

  bool jump(const Place& place);
  /// Sends the end of session, unless it has.
  void end();
  void take(const Message& message) {
    const Bytes payload = message.payload;
    if (framing_bytes + payload.size() > room().size() && !open_packet(payload.size())) return;
    packed(feed::mold::write_block(next_, payload), 1);
  }

  static constexpr std::size_t framing_bytes = feed::length_bytes;
  [[nodiscard]] std::span<std::byte> room() const noexcept { return {next_, end_}; }
  static void frame(std::byte* at, std::size_t size) noexcept {
    feed::store_big(at, size, framing_bytes);
  }
  void packed(std::byte* end, std::uint64_t count) noexcept {
    next_ = end;
    count_ = static_cast<std::uint16_t>(count_ + count);
  }

  /// No more messages are ready: it sends those that it has, or else a heartbeat or an end of
  /// session if one is due. `ended` says that the session is over.
  void on_pause(Instant now, bool ended);
  [[nodiscard]] Instant next_deadline() const noexcept { return place_ ? beat_at_ : never; }

 private:
  bool open_packet(std::size_t payload_bytes);
  void close_packet();
  void send_header(std::uint16_t count);

  PacketSink& sink_;
  std::size_t packet_bytes_max_;
  Duration heartbeat_;
  std::optional<Place> place_;  // Of the open packet's first message.
  std::byte* packet_ = nullptr;
  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
  std::uint16_t count_ = 0;
  bool has_sent_ = false;  // A packet since the last pause, which told the place.
  bool has_told_end_ = false;
  Instant beat_at_;
};

}  // namespace fanwire::out
