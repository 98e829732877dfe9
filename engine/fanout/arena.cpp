#include "fanout/arena.hpp"

#include <bit>
#include <bitset>

#include "fanout/prefault.hpp"

namespace fanwire::fanout {
namespace {

/// Says where free blocks begin. It stands just before its chunk, which is aligned to its size.
using FreeMap = std::bitset<Arena::chunk_bytes / Arena::block_bytes_min>;

std::size_t offset_in_chunk(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % Arena::chunk_bytes;
}

FreeMap::reference is_free(std::byte* block) {
  const std::size_t offset = offset_in_chunk(block);
  return reinterpret_cast<FreeMap*>(block - offset)[-1][offset / Arena::block_bytes_min];
}

unsigned order_for(std::size_t bytes) {
  return static_cast<unsigned>(
      std::bit_width((std::max<std::size_t>(bytes, 1) - 1) / Arena::block_bytes_min));
}

}  // namespace

void Arena::tend() {
  const std::scoped_lock lock(mutex_);
  for (Free* chunk = surplus_.exchange(nullptr); chunk != nullptr;) {
    chunks_.erase(std::exchange(chunk, chunk->next));
  }
  if (spare_ != nullptr) return;
  base::Mapping mapping = base::Mapping::anonymous(2 * chunk_bytes);
  std::byte* const chunk = mapping.data() + chunk_bytes - offset_in_chunk(mapping.data());
  prefault(chunk - sizeof(FreeMap), 0, sizeof(FreeMap) + chunk_bytes);
  chunks_.emplace(chunk, std::move(mapping));
  spare_ = chunk;
}

std::size_t Arena::chunk_count() {
  const std::scoped_lock lock(mutex_);
  return chunks_.size();
}

std::byte* Arena::take_spare() {
  if (spare_ == nullptr) tend();
  std::byte* const chunk = spare_.exchange(nullptr);
  ask_();
  return chunk;
}

void Arena::list(std::byte* block, unsigned order) noexcept {
  Free*& first = free_[order];
  first = new (block) Free{first, &first, order};
  if (first->next != nullptr) first->next->link = &first->next;
  is_free(block) = true;
}

std::byte* Arena::unlist(Free& block) noexcept {
  *block.link = block.next;
  if (block.next != nullptr) block.next->link = block.link;
  auto* const bytes = reinterpret_cast<std::byte*>(&block);
  is_free(bytes) = false;
  return bytes;
}

void* Arena::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  if (bytes > chunk_bytes) throw std::bad_alloc();
  const unsigned wanted = order_for(bytes);
  unsigned order = wanted;
  while (order < top_order && free_[order] == nullptr) ++order;
  std::byte* const block = free_[order] != nullptr ? unlist(*free_[order]) : take_spare();
  while (order-- > wanted) list(block + (block_bytes_min << order), order);
  return block;
}

void Arena::do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) {
  std::size_t offset = offset_in_chunk(block);
  std::byte* const chunk = static_cast<std::byte*>(block) - offset;
  unsigned order = order_for(bytes);
  for (; order < top_order; ++order) {
    const std::size_t size = block_bytes_min << order;
    std::byte* const buddy = chunk + (offset ^ size);
    if (!is_free(buddy) || reinterpret_cast<Free*>(buddy)->order != order) break;
    unlist(*reinterpret_cast<Free*>(buddy));
    offset &= ~size;
  }
  if (order < top_order || free_[top_order] == nullptr) return list(chunk + offset, order);
  Free* const whole = new (chunk) Free{surplus_, nullptr, top_order};
  while (!surplus_.compare_exchange_weak(whole->next, whole)) {
  }
  ask_();
}

}  // namespace fanwire::fanout
