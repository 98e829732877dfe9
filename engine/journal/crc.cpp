#include <isa-l/crc.h>

#include "fanwire/detail/record.hpp"

namespace fanwire::detail {

std::uint32_t crc32c_wide(std::uint32_t crc, const std::byte* data, std::size_t size) noexcept {
  return crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(data)),
                     static_cast<int>(size), crc);
}

}  // namespace fanwire::detail
