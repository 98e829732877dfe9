// Each input makes a feed's tables and buffers anew, which are megabytes. The sanitizer would map
// and unmap those, and the page faults would take nearly all of the time, so they are used again.
// They keep their red zones, and are poisoned while free. Only a target's own source includes this.
#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

// As in <sanitizer/asan_interface.h>, which clang-tidy's package lacks.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" void __asan_poison_memory_region(const volatile void* memory, std::size_t bytes);
extern "C" void __asan_unpoison_memory_region(const volatile void* memory, std::size_t bytes);
// NOLINTEND(readability-identifier-naming)

namespace fanwire::fuzz {

class RecycledBlocks {
 public:
  [[clang::no_sanitize("coverage")]] void* take(std::size_t bytes) noexcept {
    if (bytes < bytes_min) return std::malloc(bytes);
    for (Block& block : blocks_) {
      if (block.in_use.exchange(true)) continue;
      if (block.memory == nullptr) {
        block.bytes = bytes;
        block.memory = std::malloc(bytes);
      }
      if (block.bytes == bytes) {
        __asan_unpoison_memory_region(block.memory, bytes);
        return block.memory;
      }
      block.in_use = false;
    }
    return std::malloc(bytes);
  }

  [[clang::no_sanitize("coverage")]] void give_back(void* memory) noexcept {
    if (memory == nullptr) return;
    for (Block& block : blocks_) {
      if (block.memory != memory) continue;
      __asan_poison_memory_region(memory, block.bytes);
      if (!block.in_use.exchange(false)) std::abort();  // It was freed twice.
      return;
    }
    std::free(memory);
  }

 private:
  static constexpr std::size_t bytes_min = 64 << 10;

  struct Block {
    std::atomic<bool> in_use{false};
    std::atomic<void*> memory{nullptr};
    std::size_t bytes = 0;
  };

  std::array<Block, 32> blocks_;
};

constinit inline RecycledBlocks recycled_blocks;

}  // namespace fanwire::fuzz

// NOLINTBEGIN(misc-definitions-in-headers, readability-identifier-naming)

/// The sanitizer would also map a large block's shadow anew to clear it, and hold small blocks
/// back until a quarter of a gigabyte had been touched.
extern "C" const char* __asan_default_options() {
  return "clear_shadow_mmap_threshold=16777216:quarantine_size_mb=16";
}

void* operator new(std::size_t bytes) { return fanwire::fuzz::recycled_blocks.take(bytes); }
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return operator new(bytes);
}
void* operator new[](std::size_t bytes, const std::nothrow_t&) noexcept {
  return operator new(bytes);
}
void operator delete(void* memory) noexcept { fanwire::fuzz::recycled_blocks.give_back(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t) noexcept { operator delete(memory); }

// NOLINTEND(misc-definitions-in-headers, readability-identifier-naming)
