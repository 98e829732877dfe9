// What the two ends of a link say to each other. docs/link.md gives the bytes.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "fanwire/inspect.hpp"
#include "fanwire/message.hpp"
#include "fanwire/position.hpp"
#include "port/clock.hpp"
#include "port/endpoint.hpp"

namespace fanwire {
enum class OnLag : std::uint8_t;
}

namespace fanwire::link {

using Duration = std::chrono::nanoseconds;
using port::Instant;
using port::never;

/// Random. The receiver chooses it, and every datagram carries it.
enum class ConnectionId : std::uint64_t {};

inline constexpr std::uint8_t version = 1;
/// Every IPv4 path carries this much. All but data and probes stay within it.
inline constexpr std::size_t datagram_bytes_min = 548;
inline constexpr std::size_t datagram_bytes_limit = 8972;
inline constexpr std::size_t window_datagrams_max = 16'384;
inline constexpr std::size_t ask_keys_max = 1'000'000;  ///< With prefixes, in one Ask.
inline constexpr std::size_t ask_bytes_max = std::size_t{32} << 20;
inline constexpr std::size_t notice_bytes_max = std::size_t{64} << 20;
inline constexpr std::size_t path_nodes_max = 32;
inline constexpr std::size_t addresses_max = 8;
inline constexpr Sequence sequence_max = std::numeric_limits<Sequence>::max();

// From the receiver to the sender.

struct Subscribe {
  std::string stream = {};
  std::string name = {};
  std::vector<std::string> keys = {};
  std::vector<std::string> prefixes = {};
  bool everything = false;  ///< Otherwise, no keys and no prefixes means only keyless messages.
  Position from = {};
  std::optional<Bookmark> resume = {};  ///< Overrides `from`.
  std::optional<Position> until = {};
  double speed = 0;
  OnLag on_lag = {};
  bool controls = false;  ///< It wants control records.
  /// It was redirected to no avail: what is lacking before this gives a gap, and no redirect.
  Sequence no_redirect_before = 0;
  std::uint64_t relay = 0;  ///< A relay's node id, or 0 for an end subscriber.
};

/// The sender answers each with one `changed` event.
struct KeyChange {
  bool add = true;
  bool prefixes = false;  ///< The texts are prefixes, not keys.
  std::vector<std::string> texts = {};
};

/// The sender gives an Answer and then an End, or only an End.
struct Query {
  std::string stream = {};
  std::string question = {};  ///< See fanwire::answer.
};

/// A connection begins with a Subscribe or a Query. Only KeyChange can follow.
using Ask = std::variant<Subscribe, Query, KeyChange>;

// From the sender to the receiver.

using Notes = std::map<std::string, std::string, std::less<>>;

/// Comes before a subscription's messages, and again if any of its epochs change.
struct Welcome {
  std::uint64_t stream_id = 0;
  Range range = {};
  Sequence start = 0;  ///< Where the subscription starts, if that is known.
  Notes notes = {};
  std::vector<std::uint64_t> path = {};  ///< As in Standing.
};

struct Answer {
  std::string bytes = {};  ///< Under `notice_bytes_max`.
};

/// How far the sender has read for this receiver, matching or not. It is delivered only at its
/// exact place among the messages and events, or else not at all.
struct Progress {
  Bookmark bookmark = {};
  Sequence last_seq = 0;  ///< Of the stream at the sender.
};

/// The sender's own state, which every heartbeat repeats and no backlog delays.
struct Standing {
  bool cut_off = false;  ///< It is a relay that hears no live upstream.
  bool leave = false;    ///< It asks the receiver to move, and serves it until then.
  std::vector<port::Endpoint> addresses = {};  ///< Where to, if it knows. `addresses_max` go.
  /// The node ids from the origin down to the sender. A relay that finds its own is in a loop.
  /// The last `path_nodes_max` go.
  std::vector<std::uint64_t> path = {};
  /// For a relay, while the stream is quiet: no message after that sequence is before this time.
  TimeNs settled_time = 0;
  Sequence settled_seq = 0;

  bool operator==(const Standing&) const = default;
};

/// Why a connection is over.
struct End {
  enum class Cause : std::uint8_t {
    // The peer says these.
    finished,      ///< All that was asked for is delivered, or the receiver wants no more.
    refused,       ///< Asking again will not help: a bad request, a failed query.
    other_stream,  ///< This and the next two are as in BookmarkRefused.
    forked,
    behind,
    backwards,       ///< As BackwardsRange.
    unknown_stream,  ///< Another address may have it.
    unavailable,     ///< For now: a limit, a shutdown, a journal that cannot be read.
    history,         ///< It no longer holds the start; `addresses` may.
    draining,        ///< It takes no new receivers; `addresses` may.
    loop,            ///< The relay that asks is upstream of the sender.
    // The machine itself finds these.
    unreachable,      ///< Nothing answered.
    silent,           ///< The peer stopped answering.
    forgotten,        ///< The sender no longer knows the connection, as after a restart.
    other_version,    ///< It speaks another version of the protocol.
    wrong_secret,     ///< The two secrets differ.
    secret_needed,    ///< Only the sender has a secret.
    secret_unwanted,  ///< Only the receiver has one.
    large_datagrams,  ///< The path passes heartbeats, but not full datagrams.
    violation,        ///< The peer broke the protocol.
  };
  Cause cause = Cause::finished;
  /// For the user. One from a peer has had its control bytes replaced.
  std::string reason = {};
  std::vector<port::Endpoint> addresses = {};
  /// For `history`: the sender's first sequence after what it lacks.
  Sequence holds_from = 0;
};

/// All but messages. Progress and Standing travel in heartbeats, and the rest in order with the
/// messages. An Event travels whole, with its bookmark and control record, but for its tag.
using Notice = std::variant<Welcome, Event, Answer, End, Progress, Standing>;

/// Whose a datagram is, for a port that several connections share. Empty if it is not the link's.
[[nodiscard]] std::optional<ConnectionId> connection_of(Bytes datagram) noexcept;

}  // namespace fanwire::link
