// A SoupBinTCP server as a stream's feed.
#pragma once

#include <memory>

#include "fanwire/engine.hpp"
#include "feed/feed_options.hpp"
#include "feed/soup.hpp"
#include "port/endpoint.hpp"

namespace fanwire::feed {

struct SoupOptions {
  port::Endpoint server = {};
  soup::Credentials credentials = {};
  /// How long a connection may be silent, or take to be made.
  std::chrono::nanoseconds timeout = std::chrono::seconds(15);
  /// The first wait before connecting again. It doubles while that fails, up to 32 times as long.
  std::chrono::nanoseconds retry_wait = std::chrono::milliseconds(100);
  Log log = {};  ///< By default, standard error.
  /// Called once the feed has ended a session and the journal holds all of it.
  std::function<void()> on_session_end = {};
  OnSessionStart on_session_start = {};
};

/// Logs in over a kernel socket, journals each message once, and keeps reconnecting. It asks for
/// the journal's latest session from where that stops; or else for the current one, from its start.
///
/// As with FeedHandler, its thread must publish nothing else to the stream. It never waits, and
/// needs no call at the end.
class SoupSource final : public Input {
 public:
  SoupSource(Stream& stream, SoupOptions options);
  SoupSource(const SoupSource&) = delete;
  SoupSource& operator=(const SoupSource&) = delete;
  ~SoupSource() override;

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

  [[nodiscard]] FeedTotals totals() const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::feed
