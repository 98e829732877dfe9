// The shared layout of a subscriber's ring.
#pragma once

#include <array>
#include <atomic>

#include "base/mapping.hpp"
#include "base/park.hpp"
#include "fanwire/detail/record.hpp"

namespace fanwire::ring {

inline constexpr std::uint32_t capacity = 1024;

/// A producer parks only with less than this free, so the consumer, on its way through the rest,
/// must pass a multiple of it. Only then does the consumer pay for a fence.
inline constexpr std::uint32_t notify_every = capacity / 4;

enum class Kind : std::uint32_t {
  message,    ///< One small message, inline.
  pointers,   ///< Messages at `offsets` of one segment.
  span,       ///< Every message in a stretch of one segment.
  gap,        ///< `event.gap`.
  caught_up,  ///< What follows is live.
  follow,     ///< An open span: the subscriber reads the journal itself from here.
  end,
  failed,
};

/// As the cause of a `gap` entry: the event is the control record whose place is `event.first`.
inline constexpr Gap::Cause at_record{0};

/// One cache line with its own ready flag, so that a lone message crosses cores once.
/// A `message` can be read as a journal record whose index is the low half of its sequence.
struct alignas(64) Entry {
  static constexpr std::uint32_t inline_bytes_max = 40;
  static constexpr std::uint32_t pointers_max = 12;
  static constexpr std::uint32_t span_messages_max = 256;
  /// In the count of `pointers`: the producer may add more, and has not moved on.
  static constexpr std::uint32_t open = 1U << 20;
  static constexpr unsigned kind_shift = 21;
  static constexpr unsigned lap_shift = 24;

  std::uint32_t head;  // The payload's length or the number of messages, the kind, and the lap.
  std::uint32_t key_or_segment;
  Sequence sequence;  // Of its last message or, for an event, of the next one.
  union {
    std::array<std::byte, sizeof(TimeNs) + inline_bytes_max> time_and_payload;
    std::array<std::uint32_t, pointers_max> offsets;
    struct {
      std::uint32_t begin;
      std::uint32_t end;
      std::uint32_t stride;  // Of each of its records, or 0 if they may differ.
    } span;
    struct {
      std::uint64_t place;  // In the journal, just after the event.
      Gap::Cause cause;
      std::uint64_t first;
      std::uint64_t count;
    } event;
  };

  /// Starts at 1, so that a new ring of zeros is empty.
  [[nodiscard]] static constexpr std::uint32_t lap_of(std::uint32_t position) {
    return (position / capacity + 1) & 0xff;
  }
  /// One reading of `head`, which changes while an entry is open.
  struct Head {
    std::uint32_t bits;

    [[nodiscard]] Kind kind() const noexcept { return static_cast<Kind>(bits >> kind_shift & 7); }
    [[nodiscard]] std::uint32_t count() const noexcept { return bits & (open - 1); }
    [[nodiscard]] bool is_open() const noexcept { return (bits & open) != 0; }
    [[nodiscard]] bool is_for(std::uint32_t position) const noexcept {
      return bits >> lap_shift == lap_of(position);
    }
  };
  [[nodiscard]] Head load_head() const noexcept {
    // order(entry): pairs with Producer::publish.
    return {__atomic_load_n(&head, __ATOMIC_ACQUIRE)};
  }
};
static_assert(sizeof(Entry) == 64);
static_assert(offsetof(Entry, key_or_segment) == offsetof(detail::Record, key) &&
              offsetof(Entry, sequence) == offsetof(detail::Record, index) &&
              offsetof(Entry, time_and_payload) == offsetof(detail::Record, time));

struct Cursors {
  // The subscriber writes these.
  alignas(128) std::atomic<std::uint32_t> consumed;
  std::atomic<Sequence> position;  // The next sequence that it may want.
  // The engine writes these.
  alignas(128) base::ParkWord producer_park;
  std::atomic<std::uint32_t> live;  // The sequencer owns the ring.
};
static_assert(sizeof(Cursors) == 256);

inline constexpr std::size_t memory_bytes = base::page_bytes + capacity * sizeof(Entry);

/// A ring in mapped memory.
struct Ring {
  Ring() = default;
  /// `colour` moves the cursors within their page, or a poller's would all share one cache set.
  Ring(const base::Mapping& memory, std::uint32_t colour) noexcept
      : entries(memory.as<Entry>(base::page_bytes)),
        cursors(memory.as<Cursors>(colour * sizeof(Cursors) % base::page_bytes)) {}

  Entry* entries = nullptr;
  Cursors* cursors = nullptr;
};

}  // namespace fanwire::ring
