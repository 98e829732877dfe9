// Joins a port to a feed handler, on the sequencer's thread.
#pragma once

#include "feed/feed_handler.hpp"
#include "port/port.hpp"

namespace fanwire::host {

/// Also shows the port's counters in the stream's `stat`, as `port_frames` and so on.
class PortInput final : public Input {
 public:
  PortInput(port::Port& port, feed::FeedHandler& handler, Stream& stream);

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

 private:
  void export_counters();

  port::Port& port_;
  feed::FeedHandler& handler_;
  std::uint32_t polls_ = 0;
  Counter& frames_;
  Counter& ignored_;
  Counter& malformed_;
  Counter& fragments_;
};

}  // namespace fanwire::host
