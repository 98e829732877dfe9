// Publishing from the process that hosts the stream.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "fanwire/detail/clock.hpp"
#include "fanwire/detail/record.hpp"
#include "fanwire/types.hpp"

namespace fanwire {
namespace stream {
class Host;
class Sequencer;
}  // namespace stream
namespace detail {
struct InlineBatch;  // For a binding whose own inline code appends records, as Batch does.
}  // namespace detail

class Batch;
struct StreamStat;

/// A figure that `stat` shows. One thread adds to it.
class Counter {
 public:
  // Relaxed: a statistic orders nothing.
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(std::uint64_t amount = 1) noexcept { set(value() + amount); }
  [[nodiscard]] std::uint64_t value() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

/// What feed handlers had left in the journal when the stream was opened.
struct Recovered {
  /// For each name given to Batch::begin_source, the number that its next message would have.
  std::map<std::string, std::uint64_t, std::less<>> sources;
  /// The last value given to Batch::note for each name.
  std::map<std::string, std::string, std::less<>> notes;
};

/// The name of the note (see Batch::note) that says that the messages are increments, as an
/// exchange's are. A key's latest is then not its state, so snapshots and conflation are refused.
inline constexpr std::string_view incremental_note = "incremental";

/// A hosted stream; Engine::open makes one. The thread that publishes is its sequencer, so only
/// one thread at a time may call it. A key is a KeyId or text; the empty key reaches everyone.
class Stream {
 public:
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Copies a message into the journal and delivers it.
  template <class Key>
  Status publish(const Key& key, Payload payload);

  /// Calls `fill(std::span<std::byte>)` to write `size` bytes in the journal itself, then delivers.
  template <class Key, class Fill>
  Status claim(const Key& key, std::size_t size, Fill&& fill);

  /// Starts a burst that shares one time and one delivery. Only one may be open.
  [[nodiscard]] Batch batch();
  /// The same, at a time of the caller's, such as a capture's. See `set_recorded_time`.
  [[nodiscard]] Batch batch(TimeNs time);

  /// Looks a key up once, or defines it, so that publishing needs no hashing. Throws Error.
  [[nodiscard]] KeyId key(std::string_view text);

  /// Journals what other processes' publishers have sent, and returns how many messages that was.
  /// Engine::run calls it. It needs StreamOptions::accept_publishers.
  std::size_t poll() noexcept;

  /// Waits until all that was committed is on the disk.
  Status flush() noexcept;

  /// Says that a recording is being played, whose times trail the wall clock. Subscriptions that
  /// end at a time then wait for the messages to reach it, and not for the clock. Thread-safe.
  void set_recorded_time(bool recorded) noexcept;

  [[nodiscard]] const std::string& name() const noexcept;
  /// 0 for an empty stream. Open batches do not count.
  [[nodiscard]] Sequence last_sequence() const noexcept;
  /// Subscribers can read up to here. Thread-safe.
  [[nodiscard]] Sequence readable_sequence() const noexcept;
  /// The messages from this one on, as far as any can be read, count on in one source (see
  /// Batch::begin_source), or all have none. Thread-safe.
  [[nodiscard]] Sequence renumbered_at() const noexcept;
  /// Messages up to here have reached the disk. Thread-safe.
  [[nodiscard]] Sequence durable_sequence() const noexcept;
  /// No later message will have an earlier time. 0 for a new stream.
  [[nodiscard]] TimeNs last_time() const noexcept { return point_.time; }
  /// Every message before this time can be read, so a range that ends by then is complete. On a
  /// quiet stream it follows the wall clock. Thread-safe.
  [[nodiscard]] TimeNs settled_time() const noexcept;
  /// For an open batch whose times were taken before it opened, as a NIC's are: subscribers may
  /// have been told that no message will be earlier than this.
  [[nodiscard]] TimeNs time_floor() const noexcept;
  [[nodiscard]] const Recovered& recovered() const noexcept;
  /// The counter of that name, made at first use. It lives as long as the stream. Thread-safe.
  [[nodiscard]] Counter& counter(std::string_view name);
  /// Has `amend` called, on another thread, with each `stat` before it is sent. Thread-safe, and
  /// the last one is no longer running once this returns.
  void on_stat(std::function<void(StreamStat&)> amend);

  // These four are thread-safe too.

  /// Random, so that it tells a stream from one that was deleted and created again.
  [[nodiscard]] std::uint64_t id() const noexcept;
  /// Oldest first. They stay as they are while it is open.
  [[nodiscard]] std::span<const Epoch> epochs() const noexcept;
  [[nodiscard]] bool is_replica() const noexcept;
  /// See `set_recorded_time`.
  [[nodiscard]] bool recorded_time() const noexcept;

 private:
  friend class Batch;
  friend class JournalReader;
  friend class stream::Host;
  friend class stream::Sequencer;
  friend struct detail::InlineBatch;

  Stream() = default;
  ~Stream() = default;

  [[noreturn]] static void refuse_second_batch();
  Status make_room(KeyId key, std::size_t size) noexcept;
  [[nodiscard]] bool find_key(std::string_view text, KeyId& id) const noexcept;
  Status define_key(std::string_view text, KeyId& id) noexcept;
  Status begin_source(std::string_view name, std::uint64_t next_number) noexcept;
  Status append_gap(std::uint64_t first_number, std::uint64_t count) noexcept;
  Status append_note(std::string_view name, std::string_view value) noexcept;
  void deliver() noexcept;

  detail::AppendPoint point_;
  std::atomic<bool> batch_open_{false};  // Time does not settle meanwhile.
  std::atomic<TimeNs> time_floor_{0};    // What may settle before a batch that opens now is over.
  detail::FastClock clock_;
  Counter times_held_;
  stream::Sequencer* sequencer_ = nullptr;
  stream::Host* host_ = nullptr;
};

/// Messages that subscribers get together, at `commit` or when the batch is destroyed.
/// Keep it in a local variable and its state stays in registers.
class Batch {
 public:
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  [[gnu::always_inline]] ~Batch() {
    commit();
    // order(settle): whoever sees it closed sees its messages.
    stream_.batch_open_.store(false, std::memory_order_release);
  }

  template <class Key>
  [[gnu::always_inline]] Status publish(const Key& key, Payload payload) {
    return append(
        key, payload.bytes.size(),
        [&](std::uint64_t crc, std::byte * space) __attribute__((always_inline)) {
          return detail::crc_with_copy(crc, space, payload.bytes);
        });
  }

  /// If `fill` throws, that message is not published.
  template <class Key, class Fill>
  [[gnu::always_inline]] Status claim(const Key& key, std::size_t size, Fill&& fill) {
    return append(
        key, size, [&](std::uint64_t crc, std::byte * space) __attribute__((always_inline)) {
          try {
            fill(std::span<std::byte>(space, size));
          } catch (...) {
            std::memset(space, 0, size);  // Readers rely on zeros beyond the last record.
            throw;
          }
          return detail::crc_with_payload(crc, space, size);
        });
  }

  /// Stream::key, for use while a batch is open.
  [[gnu::always_inline]] Status key(std::string_view text, KeyId& id) noexcept {
    if (stream_.find_key(text, id)) [[likely]] {
      return Status::ok;
    }
    save();
    return load(stream_.define_key(text, id));
  }

  /// Gives the following messages this time. If it steps back, time holds, and that is counted.
  [[gnu::always_inline]] void set_time(TimeNs time) noexcept {
    if (time < time_) [[unlikely]] {
      stream_.times_held_.add();
    } else {
      time_ = time;
    }
  }

  /// For feed handlers: the following messages are `next_number`, `next_number + 1`, ... of the
  /// source `name` (a feed's session; at most 255 bytes). See Recovered::sources.
  [[gnu::always_inline]] Status begin_source(std::string_view name,
                                             std::uint64_t next_number) noexcept {
    save();
    return load(stream_.begin_source(name, next_number));
  }

  /// For feed handlers: tells every subscriber that these numbers of the source are lost.
  /// The source's next number becomes `first_number + count`.
  [[gnu::always_inline]] Status gap(std::uint64_t first_number, std::uint64_t count) noexcept {
    save();
    return load(stream_.append_gap(first_number, count));
  }

  /// For feed handlers: journals decoder state, in order with the messages. The name has at most
  /// 255 bytes, and an empty value erases it. See Recovered::notes.
  [[gnu::always_inline]] Status note(std::string_view name, std::string_view value) noexcept {
    save();
    return load(stream_.append_note(name, value));
  }

  /// Delivers what the batch holds. It can then take more.
  [[gnu::always_inline]] void commit() noexcept {
    if (hide_ != 0) return;
    detail::commit_record(stream_.point_.burst);
    save();
    stream_.deliver();
    hide_ = detail::Record::committed;
  }

 private:
  friend class Stream;
  friend struct detail::InlineBatch;

  // Journal pages are always cold, so the writer asks for them well ahead.
  static constexpr std::size_t prefetch_bytes = 4096;

  [[gnu::always_inline]] explicit Batch(Stream& stream) : stream_(stream) {
    // Relaxed: only this thread writes it.
    if (stream.batch_open_.load(std::memory_order_relaxed)) [[unlikely]] {
      Stream::refuse_second_batch();
    }
    // Relaxed: it need only be stored before the clock is read, as time settles far behind that.
    stream.batch_open_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    time_ = stream.point_.time;
    static_cast<void>(load(Status::ok));
  }
  [[gnu::always_inline]] Batch(Stream& stream, TimeNs time) : Batch(stream) { set_time(time); }
  [[gnu::always_inline]] Batch(Stream& stream, detail::FastClock& clock) : Batch(stream) {
    // The clock's own corrections are no step of the wall clock, so they are not counted.
    constexpr TimeNs jitter_ns = 10'000;
    const TimeNs now = clock.now();
    // Relaxed: it is a quarter of a second old when it is stored, unless the clock then steps.
    const TimeNs floor = stream.time_floor_.load(std::memory_order_relaxed);
    if (detail::holds_at(floor, now)) [[unlikely]] {
      time_ = std::max(time_, floor);
    }
    if (now >= time_ || now < time_ - jitter_ns) [[likely]] {
      set_time(now);
    }
  }

  template <class Write>
  [[gnu::always_inline]] Status append(std::string_view text, std::size_t size, Write&& write) {
    KeyId id{};
    const Status status = size > payload_bytes_max ? Status::payload_too_large : key(text, id);
    return status == Status::ok ? append(id, size, write) : status;
  }

  /// `write(crc, space)` writes the payload, and returns the completed checksum.
  template <class Write>
  [[gnu::always_inline]] Status append(KeyId id, std::size_t size, Write&& write) {
    using detail::Record;
    const auto key = static_cast<std::uint32_t>(id);
    const std::size_t stride = Record::stride_for(size);
    if (size > payload_bytes_max || key >= key_count_ ||
        stride > static_cast<std::size_t>(limit_ - next_)) [[unlikely]] {
      save();
      const Status status = load(stream_.make_room(id, size));
      if (status != Status::ok) return status;
    }
    const std::uint32_t head = Record::head_for(detail::RecordKind::message, size);
    const std::uint32_t crc =
        write(detail::crc_of_header(head, key, index_, time_), next_ + sizeof(Record));
    detail::write_header(next_, {head, key, index_, crc, time_}, hide_);
    detail::prefetch_for_write(next_ + prefetch_bytes);
    // The processor finds the line after that one by itself.
    if (stride > 128) {
      for (std::size_t at = std::max(stride, prefetch_bytes + 64); at < prefetch_bytes + stride;
           at += 64)
        detail::prefetch_for_write(next_ + at);
    }
    next_ += stride;
    ++index_;
    hide_ = 0;
    return Status::ok;
  }

  [[gnu::always_inline]] void save() const noexcept {
    stream_.point_.next = next_;
    stream_.point_.index = index_;
    stream_.point_.time = time_;
  }
  [[gnu::always_inline]] Status load(Status status) noexcept {
    const detail::AppendPoint& point = stream_.point_;
    next_ = point.next;
    limit_ = std::max(point.limit, point.next);  // It may have been lowered behind this batch.
    index_ = point.index;
    key_count_ = point.key_count;
    hide_ = point.next == point.burst ? detail::Record::committed : 0;
    return status;
  }

  Stream& stream_;
  std::byte* next_ = nullptr;
  std::byte* limit_ = nullptr;
  TimeNs time_ = 0;
  std::uint32_t index_ = 0;
  std::uint32_t key_count_ = 0;
  std::uint32_t hide_ = 0;
};

[[gnu::always_inline]] inline Batch Stream::batch() { return {*this, clock_}; }
[[gnu::always_inline]] inline Batch Stream::batch(TimeNs time) { return {*this, time}; }

template <class Key>
Status Stream::publish(const Key& key, Payload payload) {
  return batch().publish(key, payload);
}

template <class Key, class Fill>
Status Stream::claim(const Key& key, std::size_t size, Fill&& fill) {
  return batch().claim(key, size, fill);
}

}  // namespace fanwire
