#include "feed/feed_number.hpp"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <charconv>

#include "feed/describe.hpp"
#include "feed/sessions.hpp"

namespace fanwire::feed {
namespace {

std::string list(std::span<const std::string> names) {
  constexpr std::size_t shown_max = 8;
  if (names.empty()) return "none";
  if (names.size() <= shown_max) return absl::StrJoin(names, ", ");
  return fmt::format("{}, and {} more that `range` lists",
                     absl::StrJoin(names.last(shown_max), ", "), names.size() - shown_max);
}

}  // namespace

std::optional<FeedNumber> read_feed_number(std::string_view text) {
  constexpr std::string_view prefix = "feed:";
  if (!text.starts_with(prefix)) return std::nullopt;
  const std::size_t colon = text.rfind(':');
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), number);
  if (colon <= prefix.size() || error != std::errc{} || end != text.end()) {
    throw Error(fmt::format(R"("{}" is not feed:SESSION:N)", text));
  }
  return FeedNumber{std::string(text.substr(prefix.size(), colon - prefix.size())),
                    std::max<std::uint64_t>(number, 1)};
}

Position position_of(const FeedNumber& place, std::string_view stream, const notes::Notes& notes) {
  // What jsonl gives as the session of an ITCH file's messages.
  if (place.session.starts_with(itch_file_prefix)) {
    return Position::source(place.session, place.number);
  }
  const FeedInfo feed = feed_info(notes);
  const std::vector<std::string> found = find_sessions(feed, place.session);
  if (found.size() == 1) return Position::source(found.front(), place.number);
  if (!found.empty()) {
    throw AmbiguousSession(
        fmt::format(R"("{}" is several sessions; name one of {})", place.session, list(found)));
  }
  throw UnknownSession(fmt::format(R"({} has not seen the session "{}" (it has {}))", stream,
                                   place.session, list(feed.sessions)));
}

}  // namespace fanwire::feed
