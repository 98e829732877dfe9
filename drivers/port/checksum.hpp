// The Internet checksum (RFC 1071). A ones' complement sum of 16-bit words is their sum modulo
// 0xFFFF, so wider words may be added, and in either byte order if the result is swapped to match.
#pragma once

#include "port/byte_order.hpp"

namespace fanwire::port {

/// Adds up bytes as they lie in memory. Sums may be added, if each starts at an even offset.
[[nodiscard, gnu::always_inline]] inline std::uint64_t word_sum(Bytes bytes) noexcept {
  std::uint64_t sum = 0;
  const std::size_t words = bytes.size() / 4;
  for (std::size_t word = 0; word < words; ++word) {
    sum += load_little<std::uint32_t>(&bytes[4 * word]);
  }
  if ((bytes.size() & 2) != 0) sum += load_little<std::uint16_t>(&bytes[4 * words]);
  if ((bytes.size() & 1) != 0) sum += std::to_integer<std::uint8_t>(bytes.back());
  return sum;
}

/// What word_sum would give for a number, or a small sum of them, stored in network byte order.
[[nodiscard]] constexpr std::uint64_t word_sum(std::uint64_t number) noexcept {
  return number << 8;  // Modulo 0xFFFF, this swaps the bytes of each word.
}

/// The checksum in host byte order; 0 if the sum took in a checksum that is right.
[[nodiscard]] constexpr std::uint16_t checksum_of(std::uint64_t sum) noexcept {
  // Adding a number to itself with its halves swapped leaves their sum, with carry, in the top one.
  const auto half = static_cast<std::uint32_t>((sum + std::rotl(sum, 32)) >> 32);
  return __builtin_bswap16(static_cast<std::uint16_t>(~(half + std::rotl(half, 16)) >> 16));
}

}  // namespace fanwire::port
