// What tunes a feed handler, and what it reports.
#pragma once

#include <chrono>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::feed {

/// Called when a session is taken up at the number `next`, which may be long before a message
/// comes.
using OnSessionStart = std::function<void(std::string_view source, std::uint64_t next)>;

struct FeedOptions {
  /// How long a hole waits for another line, or a packet out of order, to fill it. Then it is
  /// requested, or else becomes a gap.
  std::chrono::nanoseconds reorder_wait = std::chrono::milliseconds(10);
  /// How long a session that has not ended must be silent before another replaces it. Longer than
  /// the second between heartbeats, so that a stray packet never does.
  std::chrono::nanoseconds session_wait = std::chrono::milliseconds(1500);
  /// The memory for packets that wait. When it is full, the oldest
  /// wait ends early; or, if the re-request server answers, the oldest packet is left to that.
  std::size_t held_bytes_max = std::size_t{16} << 20;
  /// Every session and number is known to belong to the feed, so none is dropped as stray or wild.
  bool trust_sessions = false;
  /// What the log calls each line, such as its address; at most 26. `stat` has `line_a_packets`,
  /// `line_b_packets` and so on.
  std::vector<std::string> lines = {""};
  /// How long a line may bring nothing before that is logged. 0 is for ever.
  std::chrono::nanoseconds silence_wait = std::chrono::seconds(3);
  /// There is a re-request server; see FeedHandler::take_request.
  bool can_request = false;
  /// How long a request waits for its answer.
  std::chrono::nanoseconds request_wait = std::chrono::milliseconds(50);
  /// After this many unanswered requests in a row, a hole becomes a gap.
  std::uint32_t request_tries = 10;
  /// Times the waits; by default the steady clock. Packets that are in order do not read it.
  std::function<std::chrono::nanoseconds()> clock = {};
  Log log = {};  ///< By default, standard error.
  /// Called once the feed has ended a session and the journal holds all of it.
  std::function<void()> on_session_end = {};
  OnSessionStart on_session_start = {};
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
  std::uint64_t requests = 0;   ///< Sent to the re-request server.
  std::uint64_t recovered = 0;  ///< Its answers that brought a new message.
  std::uint64_t wild = 0;       ///< Packets dropped for a number that nothing bore out.
};

}  // namespace fanwire::feed
