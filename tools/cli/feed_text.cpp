#include "feed_text.hpp"

#include <algorithm>

namespace fanwire::cli {

void FeedText::look() {
  try {
    feeds_ = feed::feed_info(stream_.notes());
  } catch (const Error&) {
    // The subscription reports a host that is out of reach, and outlives that.
    if (!stream_.remote) throw;
  }
  next_look_ = std::chrono::steady_clock::now() + between_looks_;
  if (stream_.remote) between_looks_ = std::min(2 * between_looks_, std::chrono::seconds(16));
}

std::optional<std::string_view> FeedText::operator()(Bytes payload) {
  // A line of text can have a feed message's first byte and length, but not its binary fields.
  const auto is_binary = [](std::byte byte) {
    return byte < std::byte{' '} && byte != std::byte{'\t'};
  };
  if (std::ranges::none_of(payload, is_binary)) return std::nullopt;

  text_.clear();
  if (feed::describe(feeds_, payload, text_)) return text_;

  // The feed may have begun after the subscription did. Looking reads the journal, so it is
  // rationed.
  if (std::chrono::steady_clock::now() < next_look_) return std::nullopt;
  look();
  if (feed::describe(feeds_, payload, text_)) return text_;
  return std::nullopt;
}

}  // namespace fanwire::cli
