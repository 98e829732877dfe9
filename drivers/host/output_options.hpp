// From a stream's configuration to what its outputs take.
#pragma once

#include "host/config.hpp"
#include "host/stream_ports.hpp"
#include "out/options.hpp"

namespace fanwire::host {

/// `config.soup` must be set.
[[nodiscard]] out::SoupOptions soup_options(const OutputConfig& config);

[[nodiscard]] out::OutputOptions output_options(const StreamConfig& stream, const HostConfig& host,
                                                const StreamPorts& ports);

}  // namespace fanwire::host
