#include "feed_text.hpp"

#include <algorithm>

#include "fanwire/inspect.hpp"

namespace fanwire::cli {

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
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return std::nullopt;
  next_look_ = now + std::chrono::seconds(1);
  feeds_ = feed::feed_info(read_notes(stream_, dir_));
  if (feed::describe(feeds_, payload, text_)) return text_;
  return std::nullopt;
}

}  // namespace fanwire::cli
