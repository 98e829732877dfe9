// Joins ports to a feed handler, as inputs for Engine::run.
#pragma once

#include <array>

#include "feed/feed_handler.hpp"

namespace fanwire::feed {

/// The port of one of the feed's lines, or of several. It also runs the handler's timer.
class LineInput : public Input {
 public:
  /// `line` is an index into FeedOptions::lines. With `lines` above 1, the port carries those that
  /// follow too; see Port::carry.
  LineInput(port::Port& port, FeedHandler& handler, std::size_t line = 0, std::size_t lines = 1)
      : port_(port), handler_(handler), line_(line), lines_(lines) {}

  std::size_t poll() override {
    const std::span<const port::Datagram> burst = port_.receive();
    if (burst.empty()) {
      if (++idle_polls_ % idle_polls_per_timer == 0) [[unlikely]] {
        on_idle();
      }
    } else if (lines_ == 1) {
      handler_.on_datagrams(burst, line_);
    } else {
      sort_by_line(burst);
    }
    return burst.size();
  }
  [[nodiscard]] Wakeup wakeup() override;

 private:
  // A shorter loop sees a frame sooner.
  static constexpr std::uint32_t idle_polls_per_timer = 128;

  void sort_by_line(std::span<const port::Datagram> burst);
  void on_idle();

  port::Port& port_;
  FeedHandler& handler_;
  std::size_t line_;
  std::size_t lines_;
  std::uint32_t idle_polls_ = 0;
  std::array<port::Datagram, port::burst_max> sorted_;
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
