// The sending end of one connection.
#pragma once

#include "link/acceptor.hpp"
#include "link/asks.hpp"
#include "link/congestion.hpp"
#include "link/items.hpp"
#include "link/ledger.hpp"

namespace fanwire::link {

/// The journal, from which a sender reads messages again: those that were lost, and those that it
/// was given while it could not send.
class Source {
 public:
  virtual ~Source() = default;

  /// Fills the front of `messages` from the sequence `first` on, and says how many; one is enough.
  /// They are valid until the next call. 0, as when retention has taken it, ends the connection as
  /// `unavailable`, so that the receiver resumes and is told of the gap.
  virtual std::size_t read(Sequence first, std::span<Message> messages) = 0;
};

/// Messages in order, as a poller's detail::Delivery gives them.
template <class Type>
concept Run = requires(const Type& run) {
  { run.message(run.count - 1, 0) } -> std::same_as<Message>;
};

/// With these defaults a sender takes 120 KiB, and up to 1.5 MiB on a long, fast path.
struct SenderOptions {
  std::size_t datagram_bytes_max = 1472;  ///< No more than the port's.
  /// The most that the window grows to. The receiver's holds too, if it is smaller.
  std::size_t window_datagrams = window_datagrams_max;
  /// Remembers 4 keys a byte, of neighbouring ids. 512 KiB never repeats a text of 2 million keys.
  std::size_t key_memory_bytes = std::size_t{32} << 10;
  double repairs_per_second_max = 50'000;  ///< In datagrams.
  Duration silence_timeout = std::chrono::seconds(10);
};

struct SenderCounters {
  std::uint64_t messages = 0;
  std::uint64_t datagrams = 0;  ///< Of data, without repairs.
  std::uint64_t bytes = 0;      ///< Of all datagrams.
  std::uint64_t heartbeats = 0;
  std::uint64_t acks = 0;
  std::uint64_t naks = 0;  ///< Acknowledgements that named holes.
  std::uint64_t repairs = 0;
  std::uint64_t repairs_capped = 0;  ///< How often the cap made repairs wait.
  std::uint64_t garbage = 0;
  std::uint64_t repeats = 0;  ///< Duplicated or replayed datagrams.
};

/// A turn: `on_packet` for what came; `next_ask` until it is empty; `add` while `wants_more`;
/// `flush`; then Outbox::send. With nothing to do, no call is needed before `next_deadline`.
class Sender {
 public:
  Sender(const Admission& admission, const SenderOptions& options, Instant now);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;

  [[nodiscard]] ConnectionId id() const noexcept { return id_; }
  [[nodiscard]] port::Endpoint peer() const noexcept { return peer_; }

  void on_packet(Bytes datagram, port::Endpoint source, Instant now);
  /// A Subscribe or a Query first, then changes of keys. It refuses a bad one itself.
  [[nodiscard]] std::optional<Ask> next_ask();
  /// To decode a long ask on another thread: see AskReader::take_long. Both throw Error.
  [[nodiscard]] std::optional<std::string> take_long_ask(std::size_t bytes_min) {
    return finishing_ ? std::nullopt : asks_.take_long(bytes_min);
  }
  void accept_long_ask(const Ask& ask) { asks_.accept(ask); }
  [[nodiscard]] std::size_t ask_bytes() const noexcept { return asks_.bytes(); }

  /// It must be set before the first message, and outlive the last `flush`.
  void set_source(Source& source) noexcept { source_ = &source; }

  /// Whether a message would go at once. Ask between bursts: `add` takes any overshoot.
  [[nodiscard]] bool wants_more(Instant now) const noexcept {
    return backlog_ == 0 && !finishing_ && !ledger_.crowded() && may_open(now);
  }

  /// About how many bytes would go at once, while it `wants_more`.
  [[nodiscard]] double room_bytes(Instant now) const noexcept {
    return std::min(congestion_.room_bytes(now),
                    static_cast<double>((limit_ - sent_) * body_bytes_));
  }

  /// Never fails. Full datagrams go to `out`, and the last waits for `flush`. What cannot go yet
  /// is kept as a sequence, and read from the Source when it can.
  template <Run Messages>
  [[gnu::always_inline]] void add(const Messages& run, Instant now, Outbox& out) {
    counters_.messages += run.count;
    for (std::uint32_t item = 0; item < run.count;) {
      if (backlog_ == 0 && (open_ || open_afresh(now))) [[likely]] {
        item = pack(run, item);
        if (item == run.count) return;
      }
      add_slowly(run.message(item++, 0), now, out);
    }
  }
  /// Goes in order with the messages. After an End nothing more is taken, and the sender has
  /// `ended` once all has arrived. Progress must cover exactly what was added already; set it when
  /// `heartbeat_due`, at least. A change of Standing is told at once.
  void add(const Notice& notice, Instant now, Outbox& out);

  /// For heartbeats that go before the first Progress.
  void set_last_seq(Sequence last) noexcept { progress_.last_seq = last; }

  [[nodiscard]] bool heartbeat_due(Instant now) const noexcept { return now >= heartbeat_at(); }
  /// Sends what is due: repairs, data, a heartbeat. It is the timer too, and its work is bounded.
  void flush(Instant now, Outbox& out);
  /// When `flush` is next needed, or `wants_more` turns true, unless a packet comes first.
  /// Ask `wants_more` after each `flush`.
  [[nodiscard]] Instant next_deadline() const noexcept;

  /// Ends it now, and tells the receiver without waiting to see that it heard.
  void abort(const End& end, Outbox& out);
  /// Set once the connection is over and the sender can be destroyed.
  [[nodiscard]] const std::optional<End>& ended() const noexcept { return ended_; }

  /// No message before this is still on its way. Empty if none is.
  [[nodiscard]] std::optional<Sequence> unacknowledged_from() const noexcept;
  [[nodiscard]] Instant heard_at() const noexcept { return heard_at_; }
  [[nodiscard]] const Congestion& congestion() const noexcept { return congestion_; }
  [[nodiscard]] const SenderCounters& counters() const noexcept { return counters_; }
  [[nodiscard]] std::size_t memory_bytes() const noexcept;

 private:
  /// A datagram that is lost so often may be too large for the path.
  static constexpr unsigned repairs_before_probing = 3;

  /// A datagram that is not yet acknowledged: enough to make it again.
  struct Flight {
    Sequence previous;
    std::uint32_t token;
    std::uint32_t offset;
    std::uint32_t stamp;  // When it last went.
    std::uint32_t in_run : 14;
    std::uint32_t pieces : 12;
    std::uint32_t repairs : 5;
    std::uint32_t lost : 1;

    [[nodiscard]] Ledger::Place place() const noexcept {
      return {previous, token, offset, static_cast<std::uint16_t>(in_run)};
    }
  };

  [[nodiscard]] bool may_open(Instant now) const noexcept {
    return sent_ < limit_ && congestion_.allows(now);
  }
  [[nodiscard]] Flight& flight(std::uint64_t number) noexcept {
    return flights_[number & (flights_.size() - 1)];
  }
  [[nodiscard]] const Flight& flight(std::uint64_t number) const noexcept {
    return flights_[number & (flights_.size() - 1)];
  }

  /// Packs messages from `item` on while they fit whole and their keys are known, and returns the
  /// first that it has left. A copy of the packer stays in registers; a member would not.
  template <Run Messages>
  [[gnu::always_inline]] std::uint32_t pack(const Messages& run, std::uint32_t item) {
    constexpr std::uint32_t row_min = 16;
    items::Packer packer = packer_;
    const auto fits = [&](const Message& message) {
      return message.payload.size() + items::head_bytes_max <= packer.room() &&
             sent_keys_.contains(message.key_id);
    };
    const std::uint32_t count = run.count;
    const bool is_row =
        count - item >= row_min &&
        run.message(count - 1, 0).sequence - run.message(item, 0).sequence == count - 1 - item;
    for (const std::uint32_t end = is_row ? item + 1 : count; item < end; ++item) {
      const Message message = run.message(item, 0);
      if (!fits(message)) return packer_ = packer, item;
      packer.put_whole(message);
      ledger_.add(message.sequence);
    }
    if (is_row) {
      const Messages own = run;
      const std::uint32_t first = item;
      for (; item < count; ++item) {
        const Message message = own.message(item, 0);
        if (!fits(message)) break;
        packer.put_whole<true>(message);
      }
      ledger_.add_following(item - first);
    }
    packer_ = packer;
    return item;
  }
  /// Opens a datagram for a message that has nothing before it, if that may go now.
  [[nodiscard]] bool open_afresh(Instant now) noexcept;
  void open(const Ledger::Place& first) noexcept;
  void add_slowly(const Message& message, Instant now, Outbox& out);
  void enqueue(const Notice& notice);
  void pump(const Message* at_hand, Instant now, Outbox& out);
  /// How many items it finished. Empty if the Source failed.
  [[nodiscard]] std::optional<std::size_t> fill(items::Packer& packer, Ledger::Place& place,
                                                std::size_t items_max, const Message* at_hand);
  void give_up_reading(Outbox& out);
  bool seal_open(Instant now, Outbox& out);
  /// `out` must have room.
  void send_data(std::uint64_t number, const items::Packer& packer, std::byte* body, bool wants_ack,
                 Instant now, Outbox& out);
  std::uint32_t count_sent(std::size_t body_bytes, Instant now) noexcept;
  void repair(Instant now, Outbox& out);
  void send_heartbeat(Instant now, Outbox& out);
  [[nodiscard]] std::uint32_t next_stamp(Instant now) noexcept;
  [[nodiscard]] Instant heartbeat_at() const noexcept;
  [[nodiscard]] bool waiting() const noexcept;
  [[nodiscard]] bool probing() const noexcept;
  [[nodiscard]] std::optional<Ledger::Place> oldest() const noexcept;
  bool on_ack(Bytes body, Instant now);
  void widen_if_filled();
  void stop(End end);

  // What each message touches comes first.
  std::size_t backlog_ = 0;  // Items of the ledger that are not wholly packed.
  bool open_ = false;
  items::Packer packer_;  // It has room only while a datagram is open.
  SentKeys sent_keys_;
  SenderCounters counters_;
  Ledger ledger_;

  ConnectionId id_;
  port::Endpoint peer_;
  SenderOptions options_;
  Cipher cipher_;
  Congestion congestion_;
  AskReader asks_;
  Source* source_ = nullptr;
  std::array<Message, 32> read_;

  std::size_t body_bytes_;
  std::vector<std::byte> open_body_;
  Ledger::Place unsent_;  // Of the backlog's first byte.
  std::size_t flights_max_;
  std::vector<Flight> flights_;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t limit_;
  std::uint32_t stamp_;
  std::size_t unasked_bytes_ = 0;  // Sent since it last asked for an acknowledgement.
  std::size_t unasked_datagrams_ = 0;

  std::size_t lost_ = 0;
  std::uint64_t lost_from_ = 0;
  bool holes_ = false;
  Instant repair_at_{};  // When the cap allows the next.
  Duration reorder_allowance_{};
  std::uint32_t needless_repairs_ = 0;

  Duration heartbeat_interval_;
  Instant heartbeat_sent_at_;
  Instant data_sent_at_;
  Instant flushed_at_;
  Instant heard_at_;
  unsigned unanswered_ = 0;  // Heartbeats since data last went.
  bool heartbeat_owed_ = true;
  bool path_proven_ = false;
  Instant probe_at_{};
  Progress progress_;
  std::uint64_t progress_at_ = ~0ULL;  // It holds while the count of messages is this.
  std::string standing_;

  bool finishing_ = false;
  End finish_;
  std::optional<End> ended_;
};

}  // namespace fanwire::link
