// Asks a port the slow questions, on a thread of its own.
#pragma once

#include <thread>

#include "port/port.hpp"

namespace fanwire::host {

/// Keeps the counters `port_dropped` and `port_link_up`, and logs drops and changes of the link.
class PortMonitor {
 public:
  /// Make it before the calling thread is pinned.
  PortMonitor(const port::Port& port, Stream& stream, const EngineOptions& engine);

 private:
  void look();

  const port::Port& port_;
  Counter& dropped_;
  Counter& link_up_;
  Log log_;
  std::uint64_t dropped_logged_ = 0;
  std::jthread thread_;
};

}  // namespace fanwire::host
