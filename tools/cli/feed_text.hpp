#pragma once

#include <chrono>

#include "feed/describe.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {

/// Decodes the messages of whichever feeds a stream carries.
class FeedText {
 public:
  explicit FeedText(StreamAccess stream) : stream_(std::move(stream)) {}

  /// As feed::describe: the end of the text at `out`, or null unless the payload is such a message.
  [[nodiscard]] char* write(char* out, Bytes payload);

 private:
  void look();

  StreamAccess stream_;
  std::chrono::seconds between_looks_{1};
  feed::FeedInfo feeds_;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace fanwire::cli
