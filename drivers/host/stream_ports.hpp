// The UDP ports of one stream.
#pragma once

#include "host/config.hpp"

namespace fanwire::host {

/// Each port is null unless the configuration asks for it.
struct StreamPorts {
  /// Throws Error.
  StreamPorts(port::Network& carrier, const StreamConfig& config);

  [[nodiscard]] static std::size_t count(const StreamConfig& config);
  /// One of them, or null if there is none.
  [[nodiscard]] const port::Port* any() const noexcept;

  const port::Network& network;
  std::vector<std::unique_ptr<port::Port>> lines;
  std::unique_ptr<port::Port> feed_request;
  std::unique_ptr<port::Port> mold;
  std::unique_ptr<port::Port> mold_requests;
  std::unique_ptr<port::Port> upstream;
};

}  // namespace fanwire::host
