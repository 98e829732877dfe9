#pragma once

#include <chrono>
#include <deque>

#include "fanwire/subscriber.hpp"

namespace fanwire::cli {

/// Moves a subscription's cursor behind what is printed, and never ahead of it.
class CursorKeeper {
 public:
  /// Commits are at least this far apart.
  static constexpr std::chrono::milliseconds period{20};

  explicit CursorKeeper(Subscription& subscription) : subscription_(subscription) {}

  /// The message is out once bytes_printed() reaches `end`.
  void expect(Sequence sequence, std::uint64_t end) { waiting_.push_back({sequence, end}); }
  /// A message or an event was delivered and will not be printed, so nothing may pass it.
  void hold() { held_ = true; }

  /// Between polls: commits, if that is due. What is still in a pipe would be lost with its
  /// reader, so it does not count yet.
  void keep_up();
  [[nodiscard]] bool is_behind() const { return !waiting_.empty(); }

  /// At the end: commits as far as bytes_delivered().
  void finish();

 private:
  struct Waiting {
    Sequence sequence;
    std::uint64_t end;
  };

  void commit_through(std::uint64_t bytes);

  Subscription& subscription_;
  std::deque<Waiting> waiting_;
  std::chrono::steady_clock::time_point due_;
  bool held_ = false;
};

}  // namespace fanwire::cli
