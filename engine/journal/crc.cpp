#include <isa-l/crc.h>

#include "fanwire/detail/record.hpp"

namespace fanwire::detail {

std::uint32_t crc32c_wide(std::uint32_t crc, const std::byte* data, std::size_t size) noexcept {
  return crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(data)),
                     static_cast<int>(size), crc);
}

// In parts, each summed while it is still in the nearest cache.
std::uint32_t crc32c_wide_copy(std::uint32_t crc, std::byte* payload, Bytes from) noexcept {
  constexpr std::size_t part_bytes = 16 << 10;
  for (std::size_t at = 0; at < from.size(); at += part_bytes) {
    const std::size_t size = std::min(part_bytes, from.size() - at);
    std::memcpy(payload + at, from.data() + at, size);
    crc = crc32c_wide(crc, payload + at, (size + 7) / 8 * 8);
  }
  return crc;
}

}  // namespace fanwire::detail
