// What tunes a feed handler, and what it reports.
#pragma once

#include <chrono>

#include "fanwire/types.hpp"

namespace fanwire::feed {

struct FeedOptions {
  /// How long the packets behind a hole wait for it to be filled before it becomes a gap.
  std::chrono::nanoseconds reorder_wait = std::chrono::milliseconds(10);
  /// How long a session that has not ended must be silent before another replaces it. Longer than
  /// the second between heartbeats, so that a stray packet never does.
  std::chrono::nanoseconds session_wait = std::chrono::milliseconds(1500);
  /// The memory for packets that wait. When it is full, the oldest wait ends early.
  std::size_t held_bytes_max = std::size_t{16} << 20;
  /// Every session is known to belong to the feed, so none is dropped as a stray.
  bool trust_sessions = false;
  /// Times the waits; by default the steady clock. Packets that are in order do not read it.
  std::function<std::chrono::nanoseconds()> clock = {};
  Log log = {};  ///< By default, standard error.
};

/// `stat` shows each of these as a counter, such as `feed_gaps`.
struct FeedTotals {
  std::uint64_t messages = 0;    ///< Journalled.
  std::uint64_t duplicates = 0;  ///< Messages that the stream already had.
  std::uint64_t gaps = 0;
  std::uint64_t missing = 0;    ///< Messages in those gaps.
  std::uint64_t late = 0;       ///< Messages that came after their place in the stream had passed.
  std::uint64_t malformed = 0;  ///< Packets.
  std::uint64_t strays = 0;     ///< Packets of another feed or session.
  std::uint64_t sessions = 0;   ///< Sessions, restarts and ITCH files begun or resumed.
};

}  // namespace fanwire::feed
