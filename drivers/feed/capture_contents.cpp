#include "feed/capture_contents.hpp"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "feed/sessions.hpp"
#include "port/endpoint.hpp"

namespace fanwire::feed {
namespace {

constexpr std::size_t lines_max = 64;
constexpr std::size_t listed_max = 8;

template <class Items, class Name>
std::string list(const Items& items, const char* separator, const Name& name) {
  std::vector<std::string> names;
  for (const auto& item : items) {
    names.push_back(names.size() < listed_max ? name(item) : "and more");
    if (names.size() > listed_max) break;
  }
  return absl::StrJoin(names, separator);
}

std::string list(const std::set<port::Endpoint>& endpoints) {
  return list(endpoints, ", ", [](const port::Endpoint& at) { return port::to_string(at); });
}

}  // namespace

void CaptureContents::add(const port::Datagram& datagram, const Packet& packet) {
  Feed& feed = by_session_[packet.session];
  feed.lines.insert(datagram.destination);
  if (feed.lines.size() > lines_max) {
    throw Error(fmt::format("{} is sent to over {} addresses; pick some with --filter",
                            name_of(packet.session), lines_max));
  }
  feed.messages += packet.count;
  if (packet.count == 0) ++heartbeats_;
}

void CaptureContents::add_other(const port::Datagram& datagram) {
  ++others_;
  if (other_destinations_.size() <= listed_max) other_destinations_.insert(datagram.destination);
}

std::vector<CaptureContents::Feed> CaptureContents::feeds() const {
  std::vector<Feed> feeds;
  for (const auto& entry : by_session_) {
    if (entry.second.messages == 0) continue;
    Feed joined = entry.second;
    const auto linked = std::ranges::partition(feeds, [&](const Feed& feed) {
      return !entry.first.may_follow(feed.sessions.front()) ||
             std::ranges::none_of(joined.lines, [&](auto at) { return feed.lines.contains(at); });
    });
    for (Feed& feed : linked) {
      joined.sessions.insert(joined.sessions.end(), feed.sessions.begin(), feed.sessions.end());
      joined.lines.merge(feed.lines);
      joined.messages += feed.messages;
    }
    feeds.erase(linked.begin(), linked.end());
    joined.sessions.push_back(entry.first);
    feeds.push_back(std::move(joined));
  }
  return feeds;
}

std::string CaptureContents::describe_feeds() const {
  return list(feeds(), "; ", [](const Feed& feed) {
    return fmt::format("{} {} to {} ({} messages)",
                       feed.sessions.front().transport == Transport::iex ? "IEX-TP" : "MoldUDP64",
                       list(feed.sessions, ", ", name_of), list(feed.lines), feed.messages);
  });
}

std::string CaptureContents::describe_rest(port::CapturePort& capture) const {
  const port::PortCounters counters = capture.counters();
  std::vector<std::string> kinds;
  const auto mention = [&](std::uint64_t count, std::string_view kind) {
    if (count != 0) kinds.push_back(fmt::format("{} ({})", kind, count));
  };
  mention(heartbeats_, "feed heartbeats");
  mention(others_, "UDP packets of another protocol, to " + list(other_destinations_));
  mention(counters.ignored, "frames that are TCP or otherwise not UDP over IPv4, or filtered out");
  mention(counters.snapped, "frames cut by the snapshot length, which `tcpdump -s 0` avoids");
  mention(counters.fragments, "IP fragments, which are not put together");
  mention(counters.malformed, "frames that are truncated or malformed");
  std::string text =
      kinds.empty() ? "it has no packets" : "it has only " + absl::StrJoin(kinds, "; ");
  if (capture.cut()) text += ", and is " + describe(*capture.cut());
  return text;
}

}  // namespace fanwire::feed
