// Which run of numbers a packet belongs to, and how far the stream has got in each.
#pragma once

#include <map>

#include "fanwire/stream.hpp"
#include "feed/number_ranges.hpp"
#include "feed/packet.hpp"

namespace fanwire::feed {

// How the names of sources begin.
inline constexpr std::string_view mold_prefix = "mold/";
/// An ITCH file is `itch/DATE/FINGERPRINT`, after its first message.
inline constexpr std::string_view itch_file_prefix = "itch/";

/// Tells apart two messages that claim to be the same. It is stored in journals.
[[nodiscard]] std::uint64_t fingerprint(Bytes message) noexcept;

/// As in `mold/000010059B` or `iex-tops/1/1353121792`, the last two being channel and session.
[[nodiscard]] std::string name_of(const SessionId& id);

/// Whether `text` is what the exchange calls the session of this Session::name.
[[nodiscard]] bool is_called(std::string_view name, std::string_view text);

/// One run of a feed's numbering: a session, or the part of one between IEX-TP restarts.
struct Session {
  /// The journal keeps this many of a session's latest gaps, to tell late messages from duplicates.
  static constexpr std::uint64_t noted_gaps_max = 256;

  SessionId id;
  TimeNs since = 0;  // The send time of the restart that began it, or else 0.
  std::string name;  // Of its source in the journal.

  std::uint64_t next = 1;
  /// Where the stream took it up, or 0 until that is settled. What came before is no gap.
  std::uint64_t first = 0;
  Sequence first_sequence = 0;  // None of its messages comes earlier in the stream.
  NumberRanges gaps;
  std::uint64_t gap_count = 0;
  bool journalled = false;
  bool ended = false;
  bool left = false;  // Another has taken over from it, since the stream was opened.

  /// One of its messages, by which to recognise it. 0 if there has been none.
  std::uint64_t sample_number = 0;
  std::uint64_t sample_fingerprint = 0;

  /// IEX-TP: the numbers before `sent_end` had been sent by `sent_time`.
  std::uint64_t sent_end = 1;
  TimeNs sent_time = 0;

  /// Takes the packet's first message as the sample, if there is none yet.
  void sample(const Packet& packet) noexcept;
  /// How many of these numbers the stream has passed without their messages.
  [[nodiscard]] std::uint64_t count_passed_over(std::uint64_t from, std::uint64_t end) const;
  /// What Sessions needs, beside the source's position and its gaps, to restore it.
  [[nodiscard]] std::string note() const;
};

class Sessions {
 public:
  explicit Sessions(const Recovered& recovered);

  /// Makes the session if it is new. It stays at that address until it is forgotten.
  Session& of(const Packet& packet);
  void forget(const Session& session) { by_start_.erase({session.id, session.since}); }

  /// The one that the stream ended with when it was opened, if any.
  [[nodiscard]] Session* latest_recovered() const noexcept { return latest_recovered_; }
  [[nodiscard]] bool has_restarted(const Session& session) const;

 private:
  Session& make(const SessionId& id, TimeNs since);

  std::map<std::pair<SessionId, TimeNs>, Session> by_start_;
  Session* latest_recovered_ = nullptr;
};

}  // namespace fanwire::feed
