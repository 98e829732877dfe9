#pragma once

#include "selection.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {

/// Settles where `sub` starts and ends, and tells the user when that is wrong or still to come.
class SubStart {
 public:
  /// Both must outlive it.
  SubStart(const std::string& stream, SubscribeOptions& subscription)
      : stream_(stream), subscription_(subscription) {}

  /// Sets `from` and `until`. It waits for a feed's session to begin, or for a stop signal. Throws
  /// what Selection::resolve_range does, and BackwardsRange.
  void settle(const Selection& selection);
  /// For when nothing has come for a while: reports a start that the stream has yet to reach.
  void explain_wait() const;
  /// Whether a cursor overrides --from.
  [[nodiscard]] bool resumes() const { return resumes_; }

 private:
  [[nodiscard]] StreamAccess access() const { return StreamAccess::of(stream_, subscription_); }
  [[nodiscard]] bool cursor_has_place() const;
  void await_session(const Selection& selection);
  [[nodiscard]] TimeNs stream_time(const Range& range) const;
  [[nodiscard]] bool is_past(const Position& position) const;

  const std::string& stream_;
  SubscribeOptions& subscription_;
  bool resumes_ = false;  // From a cursor, which overrides --from.
};

}  // namespace fanwire::cli
