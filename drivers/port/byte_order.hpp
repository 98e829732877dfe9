// Integers as they stand on the wire. The caller has checked the bounds.
#pragma once

#include <bit>
#include <cstring>

#include "fanwire/types.hpp"

namespace fanwire::port {

static_assert(std::endian::native == std::endian::little);

/// The bytes as they stand.
template <class Value>
[[nodiscard]] inline Value load_little(const std::byte* at) noexcept {
  Value value{};
  std::memcpy(&value, at, sizeof value);
  return value;
}

[[nodiscard]] inline std::uint16_t load_big16(const std::byte* at) noexcept {
  return __builtin_bswap16(load_little<std::uint16_t>(at));
}

[[nodiscard]] inline std::uint32_t load_big32(const std::byte* at) noexcept {
  return __builtin_bswap32(load_little<std::uint32_t>(at));
}

[[nodiscard]] inline std::uint64_t load_big64(const std::byte* at) noexcept {
  return __builtin_bswap64(load_little<std::uint64_t>(at));
}

template <class Value>
inline void store_little(std::byte* at, const Value& value) noexcept {
  std::memcpy(at, &value, sizeof value);
}

/// Writes the low `size` bytes of `value`, 1 to 8.
inline void store_big(std::byte* at, std::uint64_t value, std::size_t size) noexcept {
  const std::uint64_t swapped = __builtin_bswap64(value << (64 - 8 * size));
  std::memcpy(at, &swapped, size);
}

}  // namespace fanwire::port
