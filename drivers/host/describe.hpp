#pragma once

#include "host/config.hpp"

namespace fanwire::host {

/// One line that says what a host serves, takes and sends. It shows no credentials.
[[nodiscard]] std::string describe(const HostConfig& config);

}  // namespace fanwire::host
