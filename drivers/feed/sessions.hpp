// Which run of numbers a packet belongs to, and how far the stream has got in each.
#pragma once

#include <map>

#include "feed/decoder.hpp"
#include "feed/framings.hpp"
#include "feed/number_ranges.hpp"

namespace fanwire::feed {

// How the names of sources begin.
inline constexpr std::string_view mold_prefix = "mold/";
/// An ITCH file is `itch/DATE/FINGERPRINT`, after its first message.
inline constexpr std::string_view itch_file_prefix = "itch/";

/// Tells apart two messages that claim to be the same. It is stored in journals.
[[nodiscard]] std::uint64_t fingerprint(Bytes message) noexcept;

/// As in `mold/000010059B` or `iex-tops/1/1353121792`, the last two being channel and session.
[[nodiscard]] std::string name_of(const SessionId& id);

/// Throws Error unless a custom protocol's name makes names of sources that are its own.
void check_protocol_name(std::string_view name);

/// Whether `text` is what the exchange calls the session of this Session::name.
[[nodiscard]] bool is_called(std::string_view name, std::string_view text);

/// One run of a feed's numbering: a session, or the part of one between IEX-TP restarts.
struct Session : Progress {
  /// The journal keeps this many of a session's latest gaps, to tell late messages from duplicates.
  static constexpr std::uint64_t noted_gaps_max = 256;

  std::string name;  // Of its source in the journal.

  /// Where the stream took it up, or 0 until that is settled. What came before is no gap.
  std::uint64_t first = 0;
  Sequence first_sequence = 0;  // None of its messages comes earlier in the stream.
  NumberRanges gaps;
  std::uint64_t gap_count = 0;
  bool journalled = false;
  std::uint64_t end = 0;        // The number after its last, if an end of session has told it.
  std::uint64_t noted_end = 0;  // The same, as the journal has it.
  bool left = false;            // Another has taken over from it, since the stream was opened.

  /// One of its messages, by which to recognise it. 0 if there has been none.
  std::uint64_t sample_number = 0;
  std::uint64_t sample_fingerprint = 0;

  [[nodiscard]] bool has_ended() const noexcept { return end >= next; }
  /// `next`, or 0 until it is settled where the stream takes it up.
  [[nodiscard]] std::uint64_t joined_next() const noexcept { return first == 0 ? 0 : next; }
  /// Takes the message as the sample, if there is none yet.
  void sample(std::uint64_t number, Bytes message) noexcept;
  /// How many of these numbers the stream has passed without their messages.
  [[nodiscard]] std::uint64_t count_passed_over(std::uint64_t from, std::uint64_t to) const;
  /// What Sessions needs, beside the source's position and its gaps, to restore it.
  void write_note(std::string& note) const;
};

class Sessions {
 public:
  explicit Sessions(const Recovered& recovered, std::string_view custom_name = {});

  /// Makes the session if it is new. It stays at that address until it is forgotten.
  Session& find(const Packet& packet);
  /// The same, and it believes what the packet says of how far the session has got.
  Session& of(const Packet& packet);
  void forget(const Session& session) { by_start_.erase({session.id, session.since}); }

  /// The one that the stream ended with when it was opened, if any.
  [[nodiscard]] Session* latest_recovered() const noexcept { return latest_recovered_; }
  [[nodiscard]] bool has_restarted(const Session& session) const;
  /// The one of which it is a restart, if any.
  [[nodiscard]] const Session* run_before(const Session& session) const;

 private:
  Session& make(const SessionId& id, TimeNs since);

  std::string custom_name_;
  std::map<std::pair<SessionId, TimeNs>, Session> by_start_;
  Session* latest_recovered_ = nullptr;
};

}  // namespace fanwire::feed
