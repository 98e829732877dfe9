#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory_resource>
#include <mutex>

#include "base/mapping.hpp"

namespace fanwire::fanout {

/// Memory for one shard's key tables, which its thread takes and frees with no lock, system call or
/// page fault. It is a buddy allocator over chunks that another thread maps ahead and unmaps.
/// The standard pools would not do: they never merge blocks, and tables outgrow each size together.
class Arena final : public std::pmr::memory_resource {
 public:
  static constexpr std::size_t block_bytes_min = 64;
  /// Also the largest block.
  static constexpr std::size_t chunk_bytes = std::size_t{1} << 20;

  /// It calls `ask` when it wants `tend` to be called.
  explicit Arena(std::function<void()> ask) : ask_(std::move(ask)) {}

  /// From another thread: has a spare chunk ready, and unmaps those that are not needed. If it is
  /// late, the shard's thread calls it itself. Throws Error.
  void tend();
  [[nodiscard]] std::size_t chunk_count();

 private:
  static constexpr unsigned top_order = 14;
  static_assert(block_bytes_min << top_order == chunk_bytes);

  /// What a free block holds.
  struct Free {
    Free* next;
    Free** link;  // What points to it.
    unsigned order;
  };

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
  void list(std::byte* block, unsigned order) noexcept;
  static std::byte* unlist(Free& block) noexcept;
  std::byte* take_spare();

  std::array<Free*, top_order + 1> free_{};
  std::function<void()> ask_;
  std::atomic<std::byte*> spare_{nullptr};
  std::atomic<Free*> surplus_{nullptr};  // A stack of whole chunks.

  std::mutex mutex_;
  std::map<const void*, base::Mapping> chunks_;
};

}  // namespace fanwire::fanout
