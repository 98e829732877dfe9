#pragma once

#include <optional>

#include "stream_access.hpp"

namespace fanwire::cli {

/// How far `sub` has come in a feed's own numbers, which hold on every engine of that feed.
class FeedPlace {
 public:
  /// `from` is where the subscription starts; empty if a cursor decides that.
  FeedPlace(StreamAccess stream, std::optional<Position> from);

  void pass(const Message& message) noexcept {
    next_ = message.sequence + 1;
    has_delivered_ = true;
  }
  void pass(const Event& event) noexcept;

  /// Says on standard error which --from goes on from here, if the stream carries a feed.
  void report() const;

 private:
  [[nodiscard]] std::optional<Position> find() const;

  StreamAccess stream_;
  std::optional<Position> from_;
  Sequence next_ = 0;
  bool has_delivered_ = false;
  bool has_started_;
  bool is_out_of_reach_ = false;
};

}  // namespace fanwire::cli
