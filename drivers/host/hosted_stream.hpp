// One stream whose origin this host is, with its feed and its outputs.
#pragma once

#include "host/surroundings.hpp"

namespace fanwire::host {

class HostedStream {
 public:
  /// All three must outlive it. Throws Error.
  HostedStream(const Surroundings& host, const StreamConfig& config, const StreamPorts& ports);
  ~HostedStream();

  /// For Engine::run.
  [[nodiscard]] std::span<Input* const> inputs() const noexcept;

  /// Journals what waited behind a hole, and sends what is left. Throws Error.
  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::host
