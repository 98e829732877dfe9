// Joins ports to a feed handler, as inputs for Engine::run.
#pragma once

#include "feed/feed_handler.hpp"

namespace fanwire::feed {

/// One of the feed's lines. It also runs the handler's timer.
class LineInput : public Input {
 public:
  /// `line` is an index into FeedOptions::lines.
  LineInput(port::Port& port, FeedHandler& handler, std::size_t line = 0)
      : port_(port), handler_(handler), line_(line) {}

  std::size_t poll() override {
    const std::span<const port::Datagram> burst = port_.receive();
    if (!burst.empty()) {
      handler_.on_datagrams(burst, line_);
    } else if (++idle_polls_ % idle_polls_per_timer == 0) [[unlikely]] {
      handler_.on_idle(line_);
    }
    return burst.size();
  }
  [[nodiscard]] Wakeup wakeup() override;

 private:
  // A shorter loop sees a frame sooner.
  static constexpr std::uint32_t idle_polls_per_timer = 32;

  port::Port& port_;
  FeedHandler& handler_;
  std::size_t line_;
  std::uint32_t idle_polls_ = 0;
};

/// Sends the handler's requests to a re-request server, and brings back the answers. The handler
/// needs FeedOptions::can_request. List it after the lines.
class RequestInput : public Input {
 public:
  RequestInput(port::Port& port, FeedHandler& handler, port::Endpoint server)
      : port_(port), handler_(handler), server_(server) {}

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

 private:
  std::size_t send_requests();

  port::Port& port_;
  FeedHandler& handler_;
  port::Endpoint server_;
};

}  // namespace fanwire::feed
