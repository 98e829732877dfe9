// A topology for people to read. Its names are a checked stream name and parsed addresses, so none
// can act as anything but text.
#pragma once

#include "cascade/topology.hpp"

namespace fanwire::cli {

[[nodiscard]] std::string to_text(const std::string& stream, const cascade::Topology& topology);
[[nodiscard]] std::string to_graphviz(const std::string& stream, const cascade::Topology& topology);

}  // namespace fanwire::cli
