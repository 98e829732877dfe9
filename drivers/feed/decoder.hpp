// What a protocol provides in order to have FeedHandler's lines, arbitration and gaps.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>

#include "fanwire/stream.hpp"
#include "feed/packet.hpp"
#include "port/port.hpp"

namespace fanwire::feed {

inline constexpr std::size_t request_bytes_max = 256;

/// Gives a message's key as text. One that is empty, or over `key_bytes_max`, reaches everyone.
template <class P>
concept KeysByText = requires(P protocol, Bytes message) {
  { protocol.key_of(message) } -> std::convertible_to<std::string_view>;
};

/// Gives it as a KeyId, from Batch::key, so that it can keep a table of its own.
template <class P>
concept KeysById = requires(P protocol, Batch& batch, Bytes message, KeyId& key) {
  { protocol.find_key(batch, message, key) } -> std::same_as<Status>;
};

/// A Framing, with keys and a name. Keys are asked for in the feed's order, and again for a message
/// that the journal refused. Nothing may throw. It may also have:
///
/// - `size_t write_request(std::byte* at, const SessionId&, uint64_t first, uint64_t count)`, which
///   writes at most `request_bytes_max` to ask for those messages, or the first of them;
/// - `Status begin(Batch&, std::string_view source)`, called before a session's first message and
///   when an engine resumes it. With Batch::note, its state can outlive the engine;
/// - `void expect(Bytes message) const`, a hint that this message's key may be asked for soon.
template <class P>
concept Protocol = Framing<P> && (KeysByText<P> || KeysById<P>)&&requires {
  /// Its sessions are sources named `NAME/SESSION`, or `NAME/CHANNEL/SESSION`.
  { P::name } -> std::convertible_to<std::string_view>;
};

/// How far the stream has got in one run of a feed's numbers.
struct Progress {
  SessionId id;
  TimeNs since = 0;  // The send time of the IEX-TP restart that began it, or else 0.
  std::uint64_t next = 1;
  /// The stream has every message from this one to `next`.
  std::uint64_t whole_from = 1;
  /// IEX-TP: the numbers before `sent_end` had been sent by `sent_time`.
  std::uint64_t sent_end = 1;
  TimeNs sent_time = 0;

  [[gnu::always_inline]] void note_sent(const Packet& packet) noexcept {
    if (packet.send_time == 0 || packet.end() < sent_end) return;
    sent_end = packet.end();
    sent_time = std::max(sent_time, packet.send_time);
  }
};

/// A Protocol as FeedHandler calls it: once for a burst that is in order. See `make_decoder`.
class Decoder {
 public:
  struct Written {
    std::uint32_t datagrams = 0;
    std::uint32_t wins = 0;        ///< Those that brought a new message.
    std::uint32_t heartbeats = 0;  ///< Those that only showed the feed to be alive.
    std::uint32_t duplicates = 0;  ///< Messages.
    Status status = Status::ok;    ///< If not, the last datagram is only partly written.
  };

  virtual ~Decoder() = default;

  /// Journals a line's datagrams for as long as each starts at `line_next` and leaves no hole.
  virtual Written write_in_order(Stream& stream, std::span<const port::Datagram> burst,
                                 Progress& progress, std::uint64_t& line_next) = 0;

  // The rest is for packets that are out of order.

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual bool parse(Bytes datagram, Packet& packet) const = 0;
  [[nodiscard]] virtual Bytes first_message(const Packet& packet) const = 0;
  virtual void skip_to(Packet& packet, std::uint64_t number) const = 0;
  virtual Status begin(Batch& batch, std::string_view source) = 0;
  /// Takes each message that it writes off the front of the packet. A `time` of 0 is now.
  virtual Status write(Stream& stream, Packet& packet, TimeNs time) = 0;
  [[nodiscard]] virtual bool can_request() const = 0;
  virtual std::size_t write_request(std::byte* at, const SessionId& session, std::uint64_t first,
                                    std::uint64_t count) = 0;
};

/// For an open batch. A packet that has waited long, as behind a hole, must not land in a range
/// that has already ended, so it then takes a later time than its NIC's.
inline TimeNs settled(const Stream& stream, TimeNs arrival) noexcept {
  return std::max(arrival, stream.time_floor());
}

template <Protocol P>
class DecoderOf final : public Decoder {
 public:
  explicit DecoderOf(P protocol) : protocol_(std::move(protocol)) {}

  Written write_in_order(Stream& stream, std::span<const port::Datagram> burst, Progress& progress,
                         std::uint64_t& line_next) override {
    Written written;
    Batch batch = burst.front().time == 0 ? stream.batch() : stream.batch(stream.last_time());
    if (burst.front().time >= made_at_) batch.set_time(settled(stream, burst.front().time));
    // Each step along a packet waits for the last, so the next packet is checked while this one is
    // written, and that wait costs nothing.
    BlockCheck<P> check;
    bool is_checking = false;
    for (; !burst.empty(); burst = burst.subspan(1)) {
      const port::Datagram& datagram = burst.front();
      Packet packet;
      if (!P::read_header(datagram.payload, packet) || packet.first != line_next ||
          packet.first == 0 || packet.session != progress.id || packet.send_time < progress.since ||
          packet.ends_session) [[unlikely]] {
        break;
      }
      if (packet.first != progress.next) {
        // A newer send time may mean a restart, and not that another line was first.
        if (packet.first > progress.next || packet.first < progress.whole_from ||
            packet.send_time > progress.sent_time) [[unlikely]] {
          break;
        }
        // Nothing of a copy is used, so only its header is read.
        if (packet.end() <= progress.next) {
          line_next = packet.end();
          written.duplicates += packet.count;
          ++written.datagrams;
          is_checking = false;
          continue;
        }
      }
      if (!is_checking) {
        prefetch(burst.first(std::min<std::size_t>(burst.size(), 2)));
        check = BlockCheck<P>(packet);
      }
      if (!check.holds()) [[unlikely]] {
        break;
      }
      Packet next;
      is_checking = burst.size() > 1 && P::read_header(burst[1].payload, next);
      check = is_checking ? BlockCheck<P>(next) : BlockCheck<P>();
      if (burst.size() > 2) prefetch(burst.subspan(2, 1));

      written.duplicates += static_cast<std::uint32_t>(progress.next - packet.first);
      skip_as<P>(packet, progress.next);
      line_next = packet.end();
      progress.note_sent(packet);
      ++written.datagrams;
      if (packet.count == 0) {
        ++written.heartbeats;
        continue;
      }
      ++written.wins;
      if (datagram.time != 0) batch.set_time(datagram.time);
      written.status = write_blocks(batch, packet, &check);
      progress.next = packet.first;
      if (written.status != Status::ok) [[unlikely]] {
        break;
      }
    }
    return written;
  }

  [[gnu::always_inline]] Status write_message(Batch& batch, Bytes message) noexcept {
    if constexpr (KeysById<P>) {
      KeyId key{};
      const Status status = protocol_.find_key(batch, message, key);
      if (status != Status::ok) [[unlikely]] {
        return status;
      }
      return batch.publish(key, message);
    } else {
      const auto& text = protocol_.key_of(message);
      const std::string_view key = text;
      return batch.publish(key.size() <= key_bytes_max ? key : std::string_view(), message);
    }
  }

  [[nodiscard]] std::string_view name() const override { return P::name; }

  [[nodiscard]] bool parse(Bytes datagram, Packet& packet) const override {
    packet = {};
    return parse_as<P>(datagram, packet);
  }

  [[nodiscard]] Bytes first_message(const Packet& packet) const override {
    return P::message_at(packet.blocks.data());
  }

  void skip_to(Packet& packet, std::uint64_t number) const override { skip_as<P>(packet, number); }

  Status begin(Batch& batch, std::string_view source) override {
    if constexpr (requires { protocol_.begin(batch, source); }) {
      return protocol_.begin(batch, source);
    } else {
      return Status::ok;
    }
  }

  Status write(Stream& stream, Packet& packet, TimeNs time) override {
    Batch batch = time == 0 ? stream.batch() : stream.batch(stream.last_time());
    if (time != 0) batch.set_time(time >= made_at_ ? settled(stream, time) : time);
    return write_blocks(batch, packet, nullptr);
  }

  [[nodiscard]] bool can_request() const override { return has_requests; }

  std::size_t write_request(std::byte* at, const SessionId& session, std::uint64_t first,
                            std::uint64_t count) override {
    if constexpr (has_requests) {
      return protocol_.write_request(at, session, first, count);
    } else {
      return 0;
    }
  }

 private:
  static constexpr bool has_requests = requires { &P::write_request; };

  /// Walking a packet's lengths would otherwise wait for each of its cache lines in turn.
  [[gnu::always_inline]] static void prefetch(std::span<const port::Datagram> datagrams) noexcept {
    for (const port::Datagram& datagram : datagrams) {
      for (std::size_t at = 0; at < datagram.payload.size(); at += 64) {
        __builtin_prefetch(datagram.payload.data() + at);
      }
    }
  }

  [[gnu::always_inline]] void expect(Bytes message) const noexcept {
    if constexpr (requires { protocol_.expect(message); }) protocol_.expect(message);
  }

  /// With each message, it takes a step of `ahead`, if there is one.
  [[gnu::always_inline]] Status write_blocks(Batch& batch, Packet& packet,
                                             BlockCheck<P>* ahead) noexcept {
    const std::byte* block = packet.blocks.data();
    const std::byte* const end = block + packet.blocks.size();
    std::uint32_t written = 0;
    Status status = Status::ok;
    for (; block != end; ++written) {
      if (Bytes later; ahead != nullptr && ahead->step(later)) expect(later);
      const Bytes message = P::message_at(block);
      status = write_message(batch, message);
      if (status != Status::ok) [[unlikely]] {
        break;
      }
      block = message.data() + message.size();
    }
    packet.blocks = {block, end};
    packet.first += written;
    packet.count -= written;
    return status;
  }

  P protocol_;
  // Times from before this are a recording's.
  TimeNs made_at_ =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
};

/// For FeedHandler's constructor.
template <Protocol P>
[[nodiscard]] std::unique_ptr<Decoder> make_decoder(P protocol) {
  return std::make_unique<DecoderOf<P>>(std::move(protocol));
}

}  // namespace fanwire::feed
