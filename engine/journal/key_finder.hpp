#pragma once

#include <atomic>

#include "base/mapping.hpp"
#include "fanwire/detail/key_names.hpp"

namespace fanwire::journal {

/// A hash table of a fixed size, from the text of keys to their ids. One thread inserts, and any
/// may find. A cell holds a short key whole, so that finding it waits for memory only once.
class KeyFinder {
 public:
  static constexpr std::size_t cell_bytes = 16;

  /// `cell_count` is a power of two.
  KeyFinder(std::size_t cell_count, detail::KeyNames names);

  /// The id of a key that is not empty, or else 0.
  [[nodiscard]] std::uint32_t find(std::string_view text) const noexcept;
  /// Inserts the keys that it lacks, below the id `end`. There must be room.
  void extend_to(std::uint32_t end) noexcept;
  /// Has the cell of that key fetched.
  void prefetch(std::uint32_t id) const noexcept;
  /// Frees its memory. What a `find` then says, or says meanwhile, is not to be believed.
  void discard() const noexcept;

  /// It holds the keys below this id.
  [[nodiscard]] std::uint32_t end() const noexcept { return end_; }
  [[nodiscard]] std::size_t cell_count() const noexcept { return mask_ + 1; }

 private:
  struct Cell {
    std::atomic<std::uint64_t> head;  // 0, or a print's head with the id in its low bits.
    std::atomic<std::uint64_t> tail;  // A short key's print, or the offset of a long one's text.
  };
  static_assert(sizeof(Cell) == cell_bytes);
  struct Print;

  [[nodiscard]] Print print_of(std::string_view text) const noexcept;
  [[nodiscard]] std::string_view name(std::uint32_t id) const noexcept { return names_[KeyId{id}]; }

  base::Mapping storage_;
  Cell* cells_;
  std::size_t mask_;
  std::uint64_t seed_;
  detail::KeyNames names_;
  alignas(64) std::uint32_t end_ = 1;
};

}  // namespace fanwire::journal
