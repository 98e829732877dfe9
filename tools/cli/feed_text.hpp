#pragma once

#include <chrono>
#include <optional>

#include "feed/describe.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {

/// Decodes the messages of whichever feeds a stream carries.
class FeedText {
 public:
  explicit FeedText(StreamAccess stream) : stream_(std::move(stream)) {}

  /// Empty unless the payload is such a message. Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> operator()(Bytes payload);

 private:
  void look();

  StreamAccess stream_;
  std::chrono::seconds between_looks_{1};
  feed::FeedInfo feeds_;
  std::chrono::steady_clock::time_point next_look_;
  std::string text_;
};

}  // namespace fanwire::cli
