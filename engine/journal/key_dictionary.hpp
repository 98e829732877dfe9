#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "base/mapping.hpp"
#include "fanwire/detail/key_names.hpp"

namespace fanwire::journal {

/// Gives each key an id, from 1. One thread adds, and any may read. The names are in shared
/// memory, which clients map read-only.
class KeyDictionary {
 public:
  static constexpr std::size_t text_bytes_max = std::size_t{1} << 30;
  static constexpr std::size_t memory_bytes = detail::KeyNames::text_offset + text_bytes_max;
  /// Up to this many keys, enough for any equities feed, a new key costs no page fault or growth.
  static constexpr std::uint32_t keys_prepared = 32'768;

  KeyDictionary();
  /// Takes the page faults of those keys' names now, in any mapping of `memory()`.
  static void populate_prepared(const base::Mapping& mapping, base::Access access) noexcept;

  [[nodiscard]] std::optional<KeyId> find(std::string_view text) const noexcept;
  [[nodiscard]] bool has_room_for(std::string_view text) const noexcept;
  /// The key must be new, and there must be room.
  KeyId add(std::string_view text);

  /// One more than the highest id.
  [[nodiscard]] std::uint32_t size() const noexcept {
    // order(key): pairs with `add`, so every name below it can be read.
    return size_.load(std::memory_order_acquire);
  }
  [[nodiscard]] detail::KeyNames names() const noexcept { return {mapping_.data()}; }
  [[nodiscard]] std::string_view name(std::uint32_t id) const noexcept {
    return names()[KeyId{id}];
  }
  [[nodiscard]] const base::Fd& memory() const noexcept { return memory_; }

 private:
  /// Open addressing. A cell is 0, or 8 bits of the hash and then the id.
  struct Table {
    explicit Table(std::size_t cell_count);
    void insert(std::uint64_t hash, std::uint32_t id) noexcept;

    base::Mapping storage;
    std::atomic<std::uint32_t>* cells;
    std::size_t mask;
  };

  [[nodiscard]] std::uint64_t hash(std::string_view text) const noexcept;
  void grow();

  base::Fd memory_;
  base::Mapping mapping_;
  std::uint64_t seed_;
  std::deque<Table> tables_;  // Outgrown ones stay, as a reader may be in them.
  std::atomic<const Table*> table_;
  std::atomic<std::uint32_t> size_{1};
  std::size_t text_bytes_ = 1;  // The empty key's length byte.
};

}  // namespace fanwire::journal
