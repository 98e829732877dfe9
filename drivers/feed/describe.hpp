// Showing feed messages to people.
#pragma once

#include <map>

#include "fanwire/types.hpp"

namespace fanwire::feed {

/// What a stream's notes say of the feeds that it has carried.
struct FeedInfo {
  bool itch = false;
  bool iex = false;
  std::string time_zone = {};  ///< The exchange's, by its IANA name. Empty if there is no feed.
};

/// `notes` is what read_notes gives.
[[nodiscard]] FeedInfo feed_info(const std::map<std::string, std::string, std::less<>>& notes);

/// Appends the message's name and fields to `line`, in printable ASCII, as in
/// `AddOrder locate=7 tracking=0 time=09:30:00.000000125 order=42 side=B shares=100 ...`.
/// Returns false and appends nothing if the payload is no known message of those feeds.
bool describe(const FeedInfo& feed, Bytes payload, std::string& line);

}  // namespace fanwire::feed
