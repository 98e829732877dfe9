// One stream, with its feed and its outputs.
#pragma once

#include "host/stream_ports.hpp"

namespace fanwire::host {

class HostedStream {
 public:
  /// All four must outlive it. Throws Error.
  HostedStream(Engine& engine, const HostConfig& host, const StreamConfig& config,
               const StreamPorts& ports);
  ~HostedStream();

  [[nodiscard]] Stream& stream() noexcept;
  /// For Engine::run.
  [[nodiscard]] std::span<Input* const> inputs() const noexcept;

  /// Journals what waited behind a hole, and sends what is left. Throws Error.
  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::host
