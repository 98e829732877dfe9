#include "batch.hpp"

#include <malloc.h>
#include <sys/mman.h>

namespace fanwire::python {

void prefer_huge_pages(void* block, std::size_t bytes) noexcept {
  constexpr std::size_t page_bytes = 4096;
  constexpr std::size_t worth_it_bytes = std::size_t{4} << 20;
  if (bytes < worth_it_bytes) return;
  // All of its pages, since realloc cannot move a mapping that advice has split.
  const std::size_t before = reinterpret_cast<std::uintptr_t>(block) % page_bytes;
  madvise(static_cast<char*>(block) - before, before + malloc_usable_size(block), MADV_HUGEPAGE);
}

void Batch::add(const Batch& other, std::size_t start, std::size_t stop) {
  if (other.keys != keys || start > stop || stop > other.size()) {
    throw std::out_of_range("no such messages in the batch");
  }
  const std::size_t count = stop - start;
  sequences.add(other.sequences.items().subspan(start, count));
  times.add(other.times.items().subspan(start, count));
  key_indexes.add(other.key_indexes.items().subspan(start, count));
  const std::span<const std::int64_t> bounds = other.offsets.items().subspan(start, count + 1);
  const std::int64_t shift = offsets.items().back() - bounds.front();
  std::ranges::transform(bounds.subspan(1), offsets.extend(count),
                         [shift](std::int64_t offset) { return offset + shift; });
  const std::byte* const base = other.data.items().data();
  data.add({base + bounds.front(), base + bounds.back()});
}

std::size_t Batch::key_bytes() const {
  const std::scoped_lock lock(keys->mutex);
  std::size_t longest = 0;
  for (const std::uint32_t key : key_indexes.items()) {
    longest = std::max(longest, keys->texts[key].size());
  }
  return longest;
}

void Batch::write_keys(std::span<std::byte> into, std::size_t width) const {
  if (into.size() != size() * width) throw std::length_error("the array does not fit the keys");
  const std::scoped_lock lock(keys->mutex);
  for (std::size_t index = 0; index < size(); ++index) {
    write_padded(&into[index * width], width, keys->texts[key_indexes.items()[index]]);
  }
}

}  // namespace fanwire::python
