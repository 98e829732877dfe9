#pragma once

#include <cstdint>
#include <unordered_map>

#include "port/endpoint.hpp"

namespace fanwire::cascade {

/// Where a node serves subscribers. It is also the node's name.
using Address = port::Endpoint;

/// Scatters neighbouring addresses, and in the same way on every host, so that planners agree.
struct AddressHash {
  [[nodiscard]] std::size_t operator()(Address address) const noexcept {
    constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
    return (std::uint64_t{address.address} << 16 | address.port) * golden_ratio;
  }
};

template <class Value>
using AddressMap = std::unordered_map<Address, Value, AddressHash>;

/// The value under `key` in a map, or null.
template <class Map, class Key>
[[nodiscard]] auto* find_in(Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace fanwire::cascade
