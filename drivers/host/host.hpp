// An engine with its streams, their feeds, relays and outputs, assembled from a configuration.
#pragma once

#include <memory>

#include "host/config.hpp"

namespace fanwire::host {

class Host {
 public:
  /// Opens the ports, then the streams. With a NIC and no CPU, it picks one near the
  /// NIC. Make it before other threads, as it may start DPDK. Throws Error.
  explicit Host(HostConfig config);
  ~Host();

  /// Makes the calling thread the sequencer until `stop`, even after files have ended. Then it
  /// journals what waited behind a hole, sends what is left, and closes the streams. Throws Error.
  void run();

  /// Safe from any thread and from a signal handler.
  void stop() noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::host
