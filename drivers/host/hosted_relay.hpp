// One replica, with its relay and its outputs.
#pragma once

#include "host/surroundings.hpp"
#include "out/outputs.hpp"
#include "relay/relay.hpp"

namespace fanwire::host {

/// It adds itself to the engine's inputs, so any thread may make or destroy one.
class HostedRelay {
 public:
  /// The host and the ports must outlive it. Throws Error.
  HostedRelay(const Surroundings& host, const StreamConfig& config, const StreamPorts& ports);

  [[nodiscard]] relay::Relay& relay() noexcept { return relay_; }

  /// Sends what is left, and closes the replica. Throws Error.
  void finish();

 private:
  [[nodiscard]] relay::RelayOptions relay_options();
  void on_open(Stream& stream);
  void on_close(const Stream& stream);

  const Surroundings& host_;
  const StreamConfig config_;
  const StreamPorts& ports_;
  const Log log_;
  std::optional<out::Outputs> outputs_;
  relay::Relay relay_;
};

}  // namespace fanwire::host
