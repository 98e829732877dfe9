// Addresses as users write them. Each function that reads one throws Error.
#pragma once

#include "host/config.hpp"
#include "port/resolve.hpp"

namespace fanwire::host {

using port::resolve;
/// HOST:PORT, or PORT or :PORT for loopback.
[[nodiscard]] port::Endpoint resolve_listener(std::string_view text);

/// Adds `udp://[SOURCE@]ADDR:PORT`, `soup://HOST:PORT` or a file's name to a feed.
void add_source(FeedConfig& feed, std::string_view text);
/// As `add_source` reads it.
[[nodiscard]] std::string url_of(const port::LineOptions& line);

[[nodiscard]] constexpr bool is_loopback(std::uint32_t address) { return address >> 24 == 127; }

}  // namespace fanwire::host
