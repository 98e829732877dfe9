#pragma once

#include "fanwire/types.hpp"

namespace fanwire::detail {

/// Reads a key dictionary: an array of offsets by key id, then each key as a length byte and text.
struct KeyNames {
  static constexpr std::size_t text_offset = std::size_t{4} << 24;

  const std::byte* base = nullptr;

  [[nodiscard]] std::string_view operator[](KeyId id) const noexcept {
    const auto* offsets = reinterpret_cast<const std::uint32_t*>(base);
    const std::byte* entry = base + text_offset + offsets[static_cast<std::uint32_t>(id)];
    return as_text({entry + 1, static_cast<std::size_t>(*entry)});
  }
};
static_assert(KeyNames::text_offset >= (keys_max + 1) * sizeof(std::uint32_t));

}  // namespace fanwire::detail
