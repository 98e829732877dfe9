#include "host/config.hpp"

#include <fmt/core.h>

#include <set>

namespace fanwire::host {
namespace {

void check_live(const FeedConfig& feed) {
  if (!feed.files.empty()) throw Error("--feed FILE goes with neither --nic nor --feed udp://");
  if (!feed.ip || !feed.address) return;
  const port::Endpoint address = *feed.address;
  if (!address.multicast() && address.address != 0 && address.address != feed.ip->address) {
    throw Error(fmt::format("the feed is sent to {}, which is neither a group nor --ip {}",
                            port::address_text(address.address),
                            port::address_text(feed.ip->address)));
  }
}

}  // namespace

void add_source(FeedConfig& feed, std::string_view text) {
  constexpr std::string_view udp = "udp://";
  if (text.starts_with(udp)) {
    if (feed.address) throw Error("only one udp:// address can be given");
    feed.address = port::parse_endpoint(text.substr(udp.size()));
  } else if (text.empty() || text.find("://") != std::string_view::npos) {
    throw Error(fmt::format("'{}' is neither udp://ADDR:PORT nor a file's name", text));
  } else {
    feed.files.emplace_back(text);
  }
}

void check(const HostConfig& config) {
  if (config.streams.empty()) throw Error("no stream is named");
  std::set<std::string_view> seen;
  for (const std::string& name : config.streams) {
    check_stream_name(name);
    if (!seen.insert(name).second) throw Error(fmt::format("stream '{}' is named twice", name));
  }
  fanwire::check(config.stream.retain);

  const FeedConfig& feed = config.feed;
  if (feed.live()) {
    check_live(feed);
  } else if (feed.ip) {
    throw Error("--ip needs --nic or --feed udp://ADDR:PORT");
  }
  if (feed.files.empty() && (feed.speed || !feed.filter.empty() || !feed.date.empty())) {
    throw Error("--speed, --filter and --date need --feed FILE");
  }
}

}  // namespace fanwire::host
