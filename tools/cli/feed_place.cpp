#include "feed_place.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "fanwire/inspect.hpp"
#include "fanwire/sources.hpp"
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

FeedPlace::FeedPlace(std::string stream, std::filesystem::path dir, std::optional<Position> from)
    : stream_(std::move(stream)),
      dir_(std::move(dir)),
      from_(std::move(from)),
      has_started_(!from_ || from_->kind == Kind::now || from_->kind == Kind::earliest) {}

void FeedPlace::pass(const Event& event) noexcept {
  if (event.kind == Event::Kind::caught_up) has_started_ = true;
  // Before a start that is still to come, an event stands at the journal's end.
  if (has_started_ || has_delivered_) next_ = std::max(next_, event.sequence);
}

std::optional<Position> FeedPlace::find() const {
  if (!has_delivered_ && from_ && from_->kind == Kind::source) return from_;
  if (next_ <= 1 || feed::feed_info(read_notes(stream_, dir_)).sessions.empty()) return {};
  const Range range = read_range(stream_, dir_);
  SourceNumbers numbers(stream_, dir_);
  // Publishers' messages have no number. Reading forwards is cheap, so this looks back in
  // stretches.
  Sequence end = std::min(next_, range.last_seq + 1);
  for (Sequence stretch = 1; end > range.first_seq; stretch *= 16) {
    const Sequence first = end - std::min(stretch, end - range.first_seq);
    Position place;
    for (Sequence sequence = first; sequence < end; ++sequence) {
      const SourceNumber found = numbers.of(sequence);
      if (found.source.empty()) continue;
      place.source_name = found.source;
      place.value = found.number + 1;
    }
    if (place.value != 0) return Position::source(place.source_name, place.value);
    end = first;
  }
  return {};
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
