#include "journal/key_finder.hpp"

#define XXH_INLINE_ALL
#include <sys/mman.h>
#include <xxhash.h>

#include <array>
#include <cstring>

#include "base/random.hpp"

namespace fanwire::journal {
namespace {

constexpr unsigned id_bits = 24;
constexpr std::uint64_t id_mask = (1U << id_bits) - 1;
static_assert(keys_max <= id_mask && key_bytes_max <= 0xff);

constexpr std::size_t short_bytes_max = 12;

std::uint64_t load_quad(const char* from) noexcept {
  std::uint32_t quad = 0;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}

}  // namespace

/// Two short keys are equal if their heads and tails are. A long key's head is only a hint.
struct KeyFinder::Print {
  std::uint64_t head;  // Its size above the id's bits, and then 4 of its bytes or of its hash.
  std::uint64_t tail;
  std::size_t home;  // The first cell that it may be in.
};

KeyFinder::KeyFinder(std::size_t cell_count, detail::KeyNames names)
    : storage_(base::Mapping::anonymous(cell_count * sizeof(Cell))),
      cells_(storage_.as<Cell>()),
      mask_(cell_count - 1),
      seed_(base::random_id()),
      names_(names) {
  storage_.advise(MADV_HUGEPAGE, 0, storage_.size());
  storage_.populate(base::Access::write, 0, storage_.size());
}

void KeyFinder::discard() const noexcept { storage_.advise(MADV_DONTNEED, 0, storage_.size()); }

inline KeyFinder::Print KeyFinder::print_of(std::string_view text) const noexcept {
  const std::uint64_t size = text.size();
  if (size > short_bytes_max) {
    const std::uint64_t hash = XXH3_64bits_withSeed(text.data(), size, seed_);
    return {hash >> 32 << 32 | size << id_bits, 0, hash & mask_};
  }
  // Symbols' sizes come in no order, so every size takes the same steps: three loads of four bytes
  // that may overlap or, if there are too few for that, three of one byte.
  static constexpr std::array<char, 4> zeros{};
  const std::uint64_t is_tiny = 0 - std::uint64_t{size < 4};
  const char* const from = std::array{text.data(), zeros.data()}[is_tiny & 1];
  const std::size_t last = (size - 4) & ~is_tiny;
  const auto byte = [&](std::size_t at) {
    return std::uint64_t{static_cast<std::uint8_t>(text[at])};
  };
  const std::uint64_t bytes = byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16;
  const std::array words{(load_quad(from) | (bytes & is_tiny)) << 32 | size << id_bits,
                         load_quad(from + last / 2) << 32 | load_quad(from + last)};
  return {words[0], words[1], XXH3_64bits_withSeed(words.data(), sizeof(words), seed_) & mask_};
}

[[gnu::flatten]] std::uint32_t KeyFinder::find(std::string_view text) const noexcept {
  if (text.size() > key_bytes_max) return 0;
  const Print print = print_of(text);
  for (std::size_t at = print.home;; at = (at + 1) & mask_) {
    // order(key): pairs with `extend_to`.
    const std::uint64_t head = cells_[at].head.load(std::memory_order_acquire);
    if ((head & ~id_mask) == print.head) [[likely]] {
      // order(discard): before the caller checks that this table is still in use.
      const std::uint64_t tail = cells_[at].tail.load(std::memory_order_acquire);
      if (text.size() <= short_bytes_max ? tail == print.tail
                                         : as_text({names_.base + tail, text.size()}) == text) {
        return static_cast<std::uint32_t>(head & id_mask);
      }
    } else if (head == 0) {
      return 0;
    }
  }
}

void KeyFinder::prefetch(std::uint32_t id) const noexcept {
  __builtin_prefetch(cells_ + print_of(name(id)).home, 0, 2);
}

void KeyFinder::extend_to(std::uint32_t end) noexcept {
  constexpr std::uint32_t fetch_ahead = 16;
  for (; end_ < end; ++end_) {
    if (end_ + fetch_ahead < end) prefetch(end_ + fetch_ahead);
    const std::string_view text = name(end_);
    const Print print = print_of(text);
    std::size_t at = print.home;
    // Relaxed: only this thread writes cells, and the head publishes the tail.
    while (cells_[at].head.load(std::memory_order_relaxed) != 0) at = (at + 1) & mask_;
    const auto offset = static_cast<std::uint64_t>(as_bytes(text).data() - names_.base);
    cells_[at].tail.store(text.size() <= short_bytes_max ? print.tail : offset,
                          std::memory_order_relaxed);
    // order(key): the name is written first.
    cells_[at].head.store(print.head | end_, std::memory_order_release);
  }
}

}  // namespace fanwire::journal
