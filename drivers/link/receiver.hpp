// The receiving end of one connection.
#pragma once

#include "link/asks.hpp"
#include "link/cipher.hpp"
#include "link/outbox.hpp"
#include "link/unpacker.hpp"
#include "link/window.hpp"

namespace fanwire::link {

struct ReceiverOptions {
  std::optional<Secret> secret = {};
  std::size_t datagram_bytes_max = 1472;  ///< No more than the port's.
  /// Rounded down to a power of two. Only a long path gets more than the usual.
  std::size_t window_datagrams = window_datagrams_max;
  bool takes_aes = true;  ///< If both CPUs have it. Otherwise the cipher is ChaCha20-Poly1305.
  Duration heartbeat_interval = std::chrono::milliseconds(100);
  Duration connect_timeout = std::chrono::seconds(4);
  /// After a heartbeat and a half of silence it asks for one every 25 ms, so even 300 ms seldom
  /// gives up on a lossy path. A long round trip is not silence.
  Duration silence_timeout = std::chrono::seconds(4);
};

struct ReceiverCounters {
  std::uint64_t datagrams = 0;  ///< Of data, each once.
  std::uint64_t bytes = 0;
  std::uint64_t heartbeats = 0;
  std::uint64_t acks = 0;
  std::uint64_t naks = 0;
  std::uint64_t missed = 0;  ///< Datagrams that were lost or overtaken.
  std::uint64_t garbage = 0;
  std::uint64_t repeats = 0;  ///< Duplicated, replayed or repaired needlessly.
};

/// It connects once, to one address: to reconnect, make another with Subscribe::resume.
/// A turn: `on_packet` for all that came; `deliver`; `flush`; then Outbox::send.
class Receiver {
 public:
  /// `first` is a Subscribe or a Query. `seed` is a new Key::random(), outside simulations.
  /// Throws Error for an ask past the limits.
  Receiver(port::Endpoint sender, const Ask& first, const ReceiverOptions& options, const Key& seed,
           Instant now);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  [[nodiscard]] ConnectionId id() const noexcept { return id_; }
  [[nodiscard]] port::Endpoint peer() const noexcept { return peer_; }

  /// At any time. Throws Error past the limits.
  void change_keys(const KeyChange& change) { asks_.add(change); }

  /// The id alone decides whether it is this connection's, as a host may answer from any address.
  void on_packet(Bytes datagram, Instant now);

  /// Whether `deliver` has anything.
  [[nodiscard]] bool ready() const noexcept {
    return !ended_ && (window_.ready() || news_ || progress_ready());
  }
  /// Hands over what is in order, from at most so many datagrams, and returns how many it took.
  /// What is not delivered closes the window. The last notice is always an End, whatever the cause,
  /// unless `close` was called.
  template <Handler To>
  std::size_t deliver(To& to, std::size_t datagrams_max = 64) {
    Watch<To> watch{*this, to};
    std::size_t count = 0;
    for (; count < datagrams_max && window_.ready() && !ended_; ++count) {
      const Window::Held& held = window_.front();
      const bool sound =
          unpacker_.unpack({held.buffer + items_offset, held.size}, held.carried, watch, ended_);
      window_.pop();
      if (!sound && !ended_) watch.on_notice(malformed());
    }
    while (!ended_ && (news_ || progress_ready())) {
      std::optional<Notice> notice = next_news();
      if (!notice) break;
      watch.on_notice(std::move(*notice));
    }
    return count;
  }

  /// Sends what is due: the handshake, asks, an acknowledgement. It is the timer too. A caller that
  /// was stopped for a while gives the sender one more chance to speak.
  void flush(Instant now, Outbox& out);
  [[nodiscard]] Instant next_deadline() const noexcept;

  /// Nothing more is delivered, and the next `flush` tells the sender. A handler may call it from
  /// `on_notice`.
  void close() noexcept { ended_ = true; }
  /// True after an End or `close`. Flush once more before it is destroyed.
  [[nodiscard]] bool ended() const noexcept { return ended_; }

  /// Whether the sender has answered at all, and whether it has taken the connection.
  [[nodiscard]] bool answered() const noexcept { return stage_ != Stage::hello; }
  [[nodiscard]] bool connected() const noexcept { return stage_ == Stage::connected; }
  [[nodiscard]] Instant heard_at() const noexcept { return heard_at_; }
  /// When the sender was last of use, as far as the path's round trips let anyone know: since then
  /// it has been silent, or the data that it announces has not come. Failover counts from here.
  [[nodiscard]] Instant of_use_until() const noexcept;
  /// Which of those two it is, after a sender's address, once `failover` has passed.
  [[nodiscard]] std::string_view complaint(Instant now, Duration failover) const noexcept;
  /// As the handshake measured it.
  [[nodiscard]] Duration round_trip() const noexcept { return round_trip_; }
  /// These two are from the latest heartbeat, however much is still to be delivered.
  [[nodiscard]] const Standing& standing() const noexcept { return standing_; }
  [[nodiscard]] Sequence last_seq() const noexcept { return last_seq_; }
  [[nodiscard]] const ReceiverCounters& counters() const noexcept { return counters_; }

 private:
  enum class Stage : std::uint8_t { hello, open, connected };
  static constexpr std::size_t items_offset = 19;

  /// Sees an End go by.
  template <class To>
  struct Watch {
    Receiver& receiver;
    To& to;

    void on_key(KeyId key, std::string_view text) { to.on_key(key, text); }
    [[gnu::always_inline]] void on_message(Sequence sequence, TimeNs time, KeyId key, Bytes bytes) {
      to.on_message(sequence, time, key, bytes);
    }
    void on_notice(Notice&& notice) {
      if (std::holds_alternative<End>(notice)) receiver.close();
      to.on_notice(std::move(notice));
    }
  };

  [[nodiscard]] bool progress_ready() const noexcept {
    return window_.delivered() == progress_after_;
  }
  [[nodiscard]] std::optional<Notice> next_news();
  [[nodiscard]] End malformed();

  bool on_handshake(Bytes datagram, Instant now);
  bool on_cookie(Bytes body, Instant now);
  bool on_data(Bytes body, Instant now);
  bool on_heartbeat(Bytes body, bool newest, std::size_t datagram_bytes, Instant now);
  void learn_sent(std::uint64_t sent, Instant now) noexcept;
  void on_probe(std::size_t probe_bytes, std::size_t datagram_bytes);
  void send_handshake(Instant now, Outbox& out);
  void send_ack(Instant now, Outbox& out);
  bool send(std::uint8_t type, Bytes body, Outbox& out);
  [[nodiscard]] Instant ack_at() const noexcept;
  [[nodiscard]] Instant overdue_at() const noexcept;
  [[nodiscard]] Instant give_up_at() const noexcept;
  void overrule_rejection() noexcept;
  void give_up();
  void fail(End end);

  port::Endpoint peer_;
  ReceiverOptions options_;
  ConnectionId id_{};
  Key public_key_;
  Key private_key_;
  Cipher cipher_;
  AskWriter asks_;
  Window window_;
  Unpacker unpacker_;
  ReceiverCounters counters_;

  Stage stage_ = Stage::hello;
  std::string open_body_;
  Instant handshake_at_;
  unsigned handshakes_ = 0;
  Instant started_at_;
  Instant heard_at_;
  Instant grace_until_{};
  Instant promised_at_ = never;  // The deadline, as of the last flush.
  Duration round_trip_{};
  std::optional<End> rejection_;  // From a reject or a reset. A real answer overrules it.
  Instant rejection_holds_at_ = never;
  std::uint64_t resets_from_ = 0;  // Earlier datagrams may have overtaken the handshake.

  std::uint64_t sent_ = 0;  // Data datagrams that the sender is known to have sent.
  std::uint32_t echo_stamp_ = 0;
  std::uint32_t echo_bytes_ = 0;
  Instant echo_at_{};
  std::uint32_t needless_repairs_ = 0;
  Instant ack_due_ = never;
  Instant acked_at_{};
  std::uint64_t told_limit_ = 0;
  Instant starved_since_ = never;  // Data is known to have been sent, and none has arrived.

  bool path_proven_ = false;
  unsigned probes_missed_ = 0;
  std::size_t probe_bytes_ = 0;

  bool news_ = false;  // Of `standing_` or `failure_`.
  bool standing_changed_ = false;
  std::string standing_bytes_;
  Standing standing_;
  Sequence last_seq_ = 0;
  Progress progress_;
  std::uint64_t progress_after_ = ~0ULL;  // It holds while so many datagrams are delivered.
  std::optional<End> failure_;
  bool ended_ = false;
  bool close_sent_ = false;
};

}  // namespace fanwire::link
