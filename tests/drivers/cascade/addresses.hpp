#pragma once

#include "cascade/address.hpp"

namespace fanwire::cascade {

/// Nothing is ever sent to these.
constexpr Address node_at(std::size_t index) {
  return {static_cast<std::uint32_t>(0x7F01'0000 + index), 7000};
}
constexpr std::size_t index_of(Address address) { return address.address - node_at(0).address; }
inline constexpr Address the_origin = node_at(0);

}  // namespace fanwire::cascade
