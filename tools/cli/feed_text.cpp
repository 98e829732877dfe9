#include "feed_text.hpp"

#include <algorithm>

#include "feed/layouts.hpp"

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

char* FeedText::write(char* out, Bytes payload) {
  if (!feed::itch::is_known(payload) && !feed::iex::is_known(payload)) return nullptr;
  // A line of text can have a feed message's first byte and length, but not its binary fields.
  const auto is_binary = [](std::byte byte) {
    return byte < std::byte{' '} && byte != std::byte{'\t'};
  };
  if (std::ranges::none_of(payload, is_binary)) return nullptr;
  if (char* const end = feed::describe(feeds_, payload, out)) return end;

  // The feed may have begun after the subscription did. Looking reads the journal, so it is
  // rationed.
  if (std::chrono::steady_clock::now() < next_look_) return nullptr;
  look();
  return feed::describe(feeds_, payload, out);
}

}  // namespace fanwire::cli
