#include "host/addresses.hpp"

#include <fmt/core.h>

namespace fanwire::host {
namespace {

port::LineOptions parse_line(std::string_view text) {
  const std::size_t at = text.find('@');
  if (at == std::string_view::npos) return {resolve_listener(text)};
  const std::string source(text.substr(0, at));
  return {resolve(text.substr(at + 1)), port::resolve_address(source)};
}

bool is_bare_address(std::string_view text) {
  std::error_code unreadable;
  return text.find(':') != std::string_view::npos &&
         text.find_first_not_of("0123456789.:@") == std::string_view::npos &&
         !std::filesystem::exists(text, unreadable);
}

}  // namespace

port::Endpoint resolve_listener(std::string_view text) {
  const std::string_view number = text.substr(text.starts_with(':') ? 1 : 0);
  if (number.empty() || number.find_first_not_of("0123456789") != std::string_view::npos) {
    return resolve(text);
  }
  return port::parse_endpoint(fmt::format("127.0.0.1:{}", number));
}

void add_source(FeedConfig& feed, std::string_view text) {
  const std::size_t mark = text.find("://");
  if (mark == std::string_view::npos && !text.empty()) {
    if (is_bare_address(text)) {
      throw Error(fmt::format("there is no file '{0}'; write udp://{0} or soup://{0}", text));
    }
    feed.files.emplace_back(text);
    return;
  }
  const std::string_view scheme = text.substr(0, mark);
  const std::string_view rest = text.empty() ? text : text.substr(mark + 3);
  const std::size_t at = rest.rfind('@');
  if (at != std::string_view::npos && (scheme != "udp" || rest.find(':') < at)) {
    throw Error(
        "other users can see a command's arguments; put a login in --feed-credentials FILE");
  }
  if (scheme == "udp") {
    feed.lines.push_back(parse_line(rest));
  } else if (scheme == "soup") {
    if (feed.soup) throw Error("only one soup:// address can be given");
    feed.soup = resolve(rest);
  } else {
    throw Error(
        fmt::format("'{}' is neither udp://ADDR:PORT, soup://HOST:PORT nor a file's name", text));
  }
}

std::string url_of(const port::LineOptions& line) {
  if (line.destination.port == 0) return "all UDP";
  const std::string source = line.source != 0 ? port::address_text(line.source) + '@' : "";
  return fmt::format("udp://{}{}", source, to_string(line.destination));
}

}  // namespace fanwire::host
