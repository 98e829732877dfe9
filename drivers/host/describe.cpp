#include "host/describe.hpp"

#include <fmt/core.h>

#include <cmath>

#include "host/addresses.hpp"

namespace fanwire::host {
namespace {

std::string describe_files(const FeedConfig& feed) {
  const std::string files = feed.files.size() == 1 ? feed.files.front().string()
                                                   : fmt::format("{} files", feed.files.size());
  const double speed = feed.speed.value_or(1);
  if (std::isinf(speed)) return files + " at full speed";
  return fmt::format("{} at {}x the recorded pace", files, speed);
}

std::string describe_feed(const FeedConfig& feed, std::string_view carrier) {
  if (feed.soup) return "soup://" + to_string(*feed.soup);
  if (!feed.files.empty()) return describe_files(feed);
  std::string lines;
  for (const port::LineOptions& line : feed.lines) {
    lines.append(lines.empty() ? "" : " and ").append(url_of(line));
  }
  return fmt::format("{} on {}", lines, carrier);
}

}  // namespace

std::string describe(const HostConfig& config) {
  std::string text = config.streams.empty() ? "serving the cascade" : "serving";
  for (const StreamConfig& stream : config.streams) text.append(" ").append(stream.name);
  text += " in " + config.engine.dir.string();
  if (config.engine.cpu) text += fmt::format(" on CPU {}", *config.engine.cpu);
  const std::string carrier = config.network.nic.empty() ? "kernel sockets" : config.network.nic;
  for (const StreamConfig& stream : config.streams) {
    if (stream.feed.exists()) {
      text += fmt::format("; {} takes {}", stream.name, describe_feed(stream.feed, carrier));
    }
    const auto add = [&](std::string_view action, std::optional<port::Endpoint> endpoint) {
      if (endpoint) text += fmt::format("; {} {} {}", stream.name, action, to_string(*endpoint));
    };
    for (const port::Endpoint upstream : stream.upstream.addresses)
      add("is relayed from", upstream);
    add("sends requests to", stream.feed.request);
    add("sends MoldUDP64 to", stream.out.mold);
    add("answers requests on", stream.out.mold_requests);
    add("takes SoupBinTCP logins on", stream.out.soup);
  }
  if (const LinkConfig& link = config.link; link.listen) {
    text += fmt::format("; listening on {}, {}", to_string(*link.listen),
                        link.secret_file.empty() ? "with no secret" : "encrypted");
  }
  if (config.metrics)
    text += fmt::format("; metrics at http://{}/metrics", to_string(*config.metrics));
  return text;
}

}  // namespace fanwire::host
