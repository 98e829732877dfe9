// Looking at a stream from outside.
#pragma once

#include <map>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire {

/// The messages that a journal holds. Before the first, the sequences and times are 0. Once
/// retention has removed them all, `first_seq` is `last_seq + 1`.
struct Range {
  Sequence first_seq = 0;
  Sequence last_seq = 0;
  TimeNs first_time = 0;
  TimeNs last_time = 0;
  std::uint64_t bytes = 0;         ///< Of records, without space that is only prepared.
  std::vector<Epoch> epochs = {};  ///< Oldest first, and never empty.
};

/// Works with or without an engine. Throws Error if there is no such stream.
[[nodiscard]] Range read_range(std::string_view stream,
                               const std::filesystem::path& dir = default_dir());

/// The latest of each note (see Batch::note), such as which feed the stream carries.
/// Works with or without an engine. Throws Error if there is no such stream.
[[nodiscard]] std::map<std::string, std::string, std::less<>> read_notes(
    std::string_view stream, const std::filesystem::path& dir = default_dir());

struct IndexCheck {
  std::uint64_t sound = 0;
  std::uint64_t rebuilt = 0;
  std::uint64_t left = 0;  ///< Missing or damaged, in a folder that is not this user's to write.
};

/// Reads the index of each finished segment whole, and rebuilds those that are missing or damaged.
/// Works with or without an engine. Throws Error if there is no such stream.
[[nodiscard]] IndexCheck check_indexes(std::string_view stream,
                                       const std::filesystem::path& dir = default_dir());

struct SubscriberStat {
  std::string name;
  std::int64_t pid = 0;
  std::string state;      ///< "live" or "replay".
  std::uint64_t lag = 0;  ///< Messages of the stream, matching or not, that it has yet to pass.
  std::uint64_t keys = 0;
  std::uint64_t prefixes = 0;
  std::uint64_t fallbacks = 0;  ///< How often its ring filled and it dropped back to replay.
  /// Of deleted segments that its process still has mapped, where this user may look.
  std::uint64_t pinned_bytes = 0;
  std::string address = {};  ///< Of a remote subscriber. Empty for a local one.
  std::map<std::string, std::uint64_t> counters = {};  ///< Its link's, such as of repairs.
};

struct StreamStat {
  Sequence last_seq = 0;
  Sequence durable_seq = 0;  ///< Messages up to here have reached the disk.
  std::string stalled;       ///< Why the journal takes no messages, if it does not.
  std::uint64_t keys = 0;
  std::uint64_t publishers = 0;
  std::vector<SubscriberStat> subscribers;
  std::map<std::string, std::uint64_t> counters;
};

/// Counting SubscriberStat::pinned_bytes is slow, and briefly holds up the subscribers' own
/// mapping.
enum class Pins : std::uint8_t { count, skip };

/// Throws Error if no engine hosts the stream.
[[nodiscard]] StreamStat read_stat(std::string_view stream,
                                   const std::filesystem::path& dir = default_dir(),
                                   Pins pins = Pins::count);

}  // namespace fanwire
