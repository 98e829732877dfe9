#pragma once

#include <chrono>
#include <optional>

#include "feed/describe.hpp"

namespace fanwire::cli {

/// Decodes the messages of whichever feeds a stream carries.
class FeedText {
 public:
  FeedText(std::string stream, std::filesystem::path dir)
      : stream_(std::move(stream)), dir_(std::move(dir)) {}

  /// Empty unless the payload is such a message. Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> operator()(Bytes payload);

 private:
  std::string stream_;
  std::filesystem::path dir_;
  feed::FeedInfo feeds_;
  std::chrono::steady_clock::time_point next_look_;
  std::string text_;
};

}  // namespace fanwire::cli
