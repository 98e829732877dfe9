// Where a subscription starts and ends.
#pragma once

#include "fanwire/types.hpp"

namespace fanwire {

/// A place in a stream. One that the stream has not come to yet is waited for.
struct Position {
  enum class Kind : std::uint8_t { now, earliest, sequence, time, snapshot, source };
  Kind kind = Kind::now;
  std::uint64_t value = 0;  ///< A sequence, or a source's number.
  TimeNs at = 0;
  std::string source_name = {};

  /// As a start, the next message to be published. As an end, the last one published so far.
  static Position now() { return {Kind::now}; }
  /// The oldest message that the journal still holds.
  static Position earliest() { return {Kind::earliest}; }
  /// Inclusive, as a start and as an end.
  static Position sequence(Sequence value) { return {Kind::sequence, value}; }
  /// Just before the first message at or after this time, so a range includes its start and
  /// excludes its end.
  static Position time(TimeNs at) { return {Kind::time, 0, at}; }
  /// Only a start: each key's latest message, in order, and then all that follows.
  static Position snapshot() { return {Kind::snapshot}; }
  /// Only a start: the message that a source (see Batch::begin_source) numbered so.
  static Position source(std::string name, std::uint64_t number) {
    return {Kind::source, number, 0, std::move(name)};
  }
};

/// A point between two records, the same in every copy of a stream.
struct Point {
  Sequence next = 0;       ///< The message that comes after it. 0 for no point.
  std::uint32_t gaps = 0;  ///< Those of the feed's that it has passed since the message before.

  bool operator==(const Point&) const = default;
};

/// How far a subscription has read, matched or not. Another can go on from it, on any host that has
/// the stream, with nothing lost or repeated; see SubscribeOptions::resume.
struct Bookmark {
  std::uint64_t stream_id = 0;  ///< 0 until the stream has been reached.
  std::uint64_t epoch = 0;      ///< The newest that the stream had.
  Point at = {};                ///< None while the start is to come, or is behind an untold gap.
  Point end = {};               ///< Where an `until` of `now` or `earliest` fell.
  Sequence snapshot_end = 0;    ///< Before this, it is owed only each key's latest message.
  Sequence lag_from = 0;        ///< From here on a backlog counts for OnLag. 0 if none does yet.

  /// Moves it to just after that message.
  void pass(Sequence sequence) noexcept { at = {sequence + 1}; }
  bool operator==(const Bookmark&) const = default;
};

/// What subscribing throws for a bookmark that is not of this journal's history.
class BookmarkRefused : public Error {
 public:
  enum class Cause : std::uint8_t {
    other_stream,  ///< The stream was deleted and created again, or only shares the name.
    forked,        ///< It had passed messages that were then cut, and their sequences used again.
    behind,        ///< This copy has yet to come to its point or its epoch. It may later.
  };
  BookmarkRefused(Cause cause, const std::string& reason) : Error(reason), cause_(cause) {}
  [[nodiscard]] Cause cause() const noexcept { return cause_; }

 private:
  Cause cause_;
};

/// What subscribing throws for a range that runs backwards.
class BackwardsRange : public Error {
 public:
  using Error::Error;
};

}  // namespace fanwire
