#include "host/addresses.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <cctype>

namespace fanwire::host {
namespace {

/// The resolver would take a mistyped address, such as 10.1.2, for another.
bool is_name(std::string_view host) {
  const std::string_view last_label = host.substr(host.rfind('.') + 1);
  return !last_label.starts_with("0x") &&
         std::ranges::any_of(last_label, [](unsigned char c) { return std::isalpha(c) != 0; });
}

std::uint32_t look_up(const std::string& name) {
  addrinfo hints{};
  hints.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    throw Error(fmt::format("cannot find an IPv4 address for '{}': {}", name, gai_strerror(error)));
  }
  const std::uint32_t address =
      ntohl(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr.s_addr);
  freeaddrinfo(found);
  return address;
}

port::LineOptions parse_line(std::string_view text) {
  const std::size_t at = text.find('@');
  if (at == std::string_view::npos) return {resolve_listener(text)};
  const std::string source(text.substr(0, at));
  return {resolve(text.substr(at + 1)),
          is_name(source) ? look_up(source) : port::parse_address(source)};
}

}  // namespace

port::Endpoint resolve(std::string_view text) {
  if (text.find("://") != std::string_view::npos || text.find('@') != std::string_view::npos) {
    throw Error("expected HOST:PORT, with nothing before it");
  }
  const std::size_t colon = text.find(':');
  const std::string host(text.substr(0, colon));
  if (colon == std::string_view::npos || !is_name(host)) return port::parse_endpoint(text);
  return port::parse_endpoint(port::address_text(look_up(host)).append(text.substr(colon)));
}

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
