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

/// What subscribing throws for a range that runs backwards.
class BackwardsRange : public Error {
 public:
  using Error::Error;
};

}  // namespace fanwire
