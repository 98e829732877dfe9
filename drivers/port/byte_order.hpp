// Integers in network byte order. The caller has checked the bounds.
#pragma once

#include <bit>
#include <cstring>

#include "fanwire/types.hpp"

namespace fanwire::port::detail {

static_assert(std::endian::native == std::endian::little);

template <class Value>
[[nodiscard]] inline Value load(Bytes bytes, std::size_t offset) noexcept {
  Value value{};
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

template <class Value>
inline void store(std::span<std::byte> bytes, std::size_t offset, const Value& value) noexcept {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

[[nodiscard]] inline std::uint16_t load_be16(Bytes bytes, std::size_t offset) noexcept {
  return __builtin_bswap16(load<std::uint16_t>(bytes, offset));
}

[[nodiscard]] inline std::uint32_t load_be32(Bytes bytes, std::size_t offset) noexcept {
  return __builtin_bswap32(load<std::uint32_t>(bytes, offset));
}

inline void store_be16(std::span<std::byte> bytes, std::size_t offset, std::size_t value) noexcept {
  store(bytes, offset, __builtin_bswap16(static_cast<std::uint16_t>(value)));
}

inline void store_be32(std::span<std::byte> bytes, std::size_t offset,
                       std::uint32_t value) noexcept {
  store(bytes, offset, __builtin_bswap32(value));
}

}  // namespace fanwire::port::detail
