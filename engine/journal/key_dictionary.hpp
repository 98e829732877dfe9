#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "journal/key_finder.hpp"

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
    if (text.empty()) return KeyId::keyless;
    for (;;) {
      // order(key): pairs with `finder_with_room`.
      const KeyFinder* const finder = finder_.load(std::memory_order_acquire);
      const std::uint32_t id = finder->find(text);
      // order(discard): a finder is discarded only once another has replaced it.
      if (finder != finder_.load(std::memory_order_relaxed)) [[unlikely]] {
        continue;
      }
      return id == 0 ? std::nullopt : std::optional(KeyId{id});
    }
  }
  [[nodiscard]] bool has_room_for(std::string_view text) const noexcept;
  /// Takes the memory that the next `add` would, and says whether there was any.
  [[nodiscard]] bool reserve() noexcept;
  /// The key must be new and not empty, and there must be room.
  KeyId add(std::string_view text);
  /// The same for many keys at once, in less time. `find` knows none of them until `end_restoring`.
  void restore(std::string_view text) noexcept;
  void end_restoring();

  /// For the thread that adds, when it is idle: has a little of what `find` reads fetched, so that
  /// a quiet key does not wait for memory. `turn` counts the calls.
  void keep_warm(std::uint32_t turn) const noexcept;

  // So that `add` need neither fault nor rehash, one other thread may keep ahead of it.

  /// For the thread that adds: whether, after the last key, it is time for the other two.
  [[nodiscard]] bool wants_preparing() const noexcept;
  /// Returns how many keys it has made room for.
  std::uint32_t prepare_names() noexcept;
  /// Fills a larger table, if one is due. `add` does that itself rather than get too full.
  void prepare_table() { prepare_finder(std::max(size(), keys_prepared)); }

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
  void write_name(std::uint32_t id, std::string_view text) noexcept;
  void prepare_finder(std::size_t key_count);
  KeyFinder& finder_with_room();
  [[nodiscard]] std::size_t text_end(std::uint32_t id) const noexcept;

  base::Fd memory_;
  base::Mapping mapping_;
  std::mutex finders_mutex_;
  std::deque<KeyFinder> finders_;  // Outgrown ones stay mapped, as a reader may be in them.
  std::size_t finders_discarded_ = 0;
  std::atomic<KeyFinder*> finder_;
  std::atomic<KeyFinder*> larger_{nullptr};  // Filled, but for the latest keys.
  std::atomic<std::uint32_t> size_{1};
  std::size_t text_bytes_ = 1;  // The empty key's length byte.
  std::uint32_t names_prepared_ = 0;
  std::size_t text_prepared_ = 0;
};

}  // namespace fanwire::journal
