// The names of the notes (see Batch::note) in which a feed's state outlives its engine.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace fanwire::feed::notes {

using Notes = std::map<std::string, std::string, std::less<>>;

/// Present once the stream has carried such a feed.
inline constexpr std::string_view itch = "feed.itch";
inline constexpr std::string_view iex = "feed.iex";
inline constexpr std::string_view time_zone = "feed.time_zone";
/// The name of the latest source.
inline constexpr std::string_view source = "feed.source";
/// `GENERATION SCOPE`: the session or date for which the stock locates hold.
inline constexpr std::string_view locates = "feed.locates";

// These are prefixes.
/// With a stock locate: `GENERATION SYMBOL`.
inline constexpr std::string_view locate = "feed.locate:";
/// With a source's name: see Session::write_note.
inline constexpr std::string_view session = "feed.session:";
/// With a source's name, a space and a slot: `FIRST END INDEX` of a gap.
inline constexpr std::string_view gap = "feed.gap:";
/// With a source's name: the number after its last, once it has ended.
inline constexpr std::string_view end = "feed.end:";
/// With a date: the sequence at which the ITCH files of that date start.
inline constexpr std::string_view day = "feed.day:";

/// Empty if there is no such note.
[[nodiscard]] inline std::string_view find(const Notes& notes, std::string_view name) {
  const auto found = notes.find(name);
  return found == notes.end() ? std::string_view() : found->second;
}

/// Calls `visit(rest_of_name, value)` for each entry whose name starts with `prefix`.
template <class Map, class Visit>
void for_each_under(const Map& map, std::string_view prefix, const Visit& visit) {
  for (auto at = map.lower_bound(prefix); at != map.end() && at->first.starts_with(prefix); ++at) {
    visit(std::string_view(at->first).substr(prefix.size()), at->second);
  }
}

}  // namespace fanwire::feed::notes
