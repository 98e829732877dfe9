// Asks the network the slow questions, on a thread of its own.
#pragma once

#include <thread>

#include "host/roster.hpp"

namespace fanwire::host {

/// Keeps the counters `port_dropped`, `port_link_up` and `nic_...` of each stream, and logs drops
/// and changes of the link.
class PortMonitor {
 public:
  /// `any` is one of the network's ports. Make it before the calling thread is pinned.
  PortMonitor(const port::Network& network, const port::Port& any, const Roster& roster,
              const EngineOptions& engine);

 private:
  void look();
  void look_at_nic(const port::NicCounters& nic);
  void look_at_sockets();
  void look_at_link();
  void set_all(std::string_view counter, std::uint64_t value) const;
  void log_growth(std::uint64_t value, std::uint64_t& logged, std::string_view what) const;

  const port::Network& network_;
  const port::Port& any_;
  const Roster& roster_;
  Log log_;
  std::uint64_t dropped_logged_ = 0;
  std::uint64_t pool_empty_logged_ = 0;
  bool link_up_ = true;
  std::jthread thread_;
};

}  // namespace fanwire::host
