#pragma once

#include "remote/settings.hpp"

namespace fanwire::remote {

/// As Remote::ask, on a port of its own.
[[nodiscard]] std::string ask(const Settings& settings, std::string_view stream,
                              std::string_view question);

}  // namespace fanwire::remote
