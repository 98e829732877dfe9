#pragma once

#include <atomic>
#include <deque>
#include <mutex>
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
  /// The least room that is kept ready for new keys: enough for any equities feed.
  static constexpr std::uint32_t keys_prepared = 32'768;

  KeyDictionary();
  /// Takes the page faults of the first keys' names now, in any mapping of `memory()`.
  static void populate_prepared(const base::Mapping& mapping, base::Access access) noexcept;

  [[nodiscard]] std::optional<KeyId> find(std::string_view text) const noexcept {
    // GCC returns a small optional through memory, in a way that stalls for longer than the search.
    const std::uint32_t id = look_up(text);
    return id == absent ? std::nullopt : std::optional(KeyId{id});
  }
  [[nodiscard]] bool has_room_for(std::string_view text) const noexcept;
  /// The key must be new, and there must be room.
  KeyId add(std::string_view text);

  /// For the thread that adds, when it is idle: has a little of what `find` reads fetched, so that
  /// a quiet key does not wait for memory. `turn` counts the calls.
  void keep_warm(std::uint32_t turn) const noexcept;

  // So that `add` need neither fault nor rehash, one other thread may keep ahead of it.

  /// For the thread that adds: whether, after the last key, it is time for the other two.
  [[nodiscard]] bool wants_preparing() const noexcept;
  /// Returns how many keys it has made room for.
  std::uint32_t prepare_names() noexcept;
  /// Fills a larger table, if one is due. `add` does that itself rather than get too full.
  void prepare_table();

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
    std::uint32_t filled = 1;  // Until it is in use: the keys below this are in it.
  };

  static constexpr std::uint32_t absent = ~0U;

  [[nodiscard]] std::uint32_t look_up(std::string_view text) const noexcept;
  [[nodiscard]] std::uint64_t hash(std::string_view text) const noexcept;
  void fill(Table& table) const noexcept;
  Table& table_with_room();
  [[nodiscard]] std::size_t text_end(std::uint32_t id) const noexcept;

  base::Fd memory_;
  base::Mapping mapping_;
  std::uint64_t seed_;
  std::mutex tables_mutex_;
  std::deque<Table> tables_;  // Outgrown ones stay, as a reader may be in them.
  std::atomic<Table*> table_;
  std::atomic<Table*> larger_{nullptr};  // Filled, but for the latest keys.
  std::atomic<std::uint32_t> size_{1};
  std::size_t text_bytes_ = 1;  // The empty key's length byte.
  std::uint32_t names_prepared_ = 0;
  std::size_t text_prepared_ = 0;
};

}  // namespace fanwire::journal
