#pragma once

#include <sys/mman.h>

#include <cstdint>

#include "base/mapping.hpp"

namespace fanwire::fanout {

/// Takes the page faults of an array's elements from `first` up to `last`. Another thread may be
/// using them. If it fails, that thread takes the faults instead.
template <class Element>
void prefault(const Element* array, std::size_t first, std::size_t last) noexcept {
  if (first >= last) return;
  const auto* const begin = reinterpret_cast<const std::byte*>(array + first);
  const std::size_t slack = reinterpret_cast<std::uintptr_t>(begin) % base::page_bytes;
  const auto size =
      static_cast<std::size_t>(reinterpret_cast<const std::byte*>(array + last) - begin);
  madvise(const_cast<std::byte*>(begin - slack), slack + size, MADV_POPULATE_WRITE);
}

}  // namespace fanwire::fanout
