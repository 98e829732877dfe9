#include "feed_place.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "feed/describe.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

using Kind = Position::Kind;

/// A session's name comes from the wire, and the line is there to be pasted.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("/:@._+-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  return fmt::format("'{}'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}));
}

}  // namespace

FeedPlace::FeedPlace(StreamAccess stream, std::optional<Position> from)
    : stream_(std::move(stream)),
      from_(std::move(from)),
      has_started_(!from_ || from_->kind == Kind::now || from_->kind == Kind::earliest) {}

void FeedPlace::pass(const Event& event) noexcept {
  if (event.kind == Event::Kind::caught_up) has_started_ = true;
  if (event.kind == Event::Kind::engine_back) is_out_of_reach_ = false;
  if (event.kind == Event::Kind::engine_lost || event.kind == Event::Kind::failed) {
    is_out_of_reach_ = stream_.remote != nullptr;
  }
  // Before a start that is still to come, an event stands at the journal's end.
  if (has_started_ || has_delivered_) next_ = std::max(next_, event.sequence);
}

std::optional<Position> FeedPlace::find() const {
  if (!has_delivered_ && from_ && from_->kind == Kind::source) return from_;
  if (next_ <= 1 || is_out_of_reach_ || feed::feed_info(stream_.notes()).sessions.empty())
    return {};
  return stream_.source_position(next_);
}

void FeedPlace::report() const {
  try {
    if (const std::optional<Position> place = find()) {
      cli::report("to go on from here on any engine of this feed: --from " +
                  shell_word(fmt::format("feed:{}:{}", place->source_name, place->value)));
    }
  } catch (const Error& error) {
    // What was asked for is written, so this is no failure.
    cli::report(fmt::format("cannot tell the place in the feed: {}", error.what()));
  }
}

}  // namespace fanwire::cli
