#pragma once

#include <vector>

#include "journal/key_dictionary.hpp"

namespace fanwire::fanout {

/// The keys that one subscription wants. No key is wanted by two routes, so none is delivered
/// twice.
class Filter {
 public:
  static constexpr std::size_t encoded_bytes_max = std::size_t{256} << 20;

  /// The form in which a client sends its keys and prefixes.
  static void encode_key(std::string& encoded, std::string_view key);
  static void encode_prefix(std::string& encoded, std::string_view prefix);
  /// Throws Error if `encoded` is not in that form.
  Filter(std::string_view encoded, const journal::KeyDictionary& dictionary);

  /// Adds to `ids` the wanted keys that have appeared since the last call.
  void resolve(const journal::KeyDictionary& dictionary);

  [[nodiscard]] bool everything() const noexcept {
    return !prefixes_.empty() && prefixes_.front().empty();
  }
  /// Whether it wants a key that has appeared since it was made.
  [[nodiscard]] bool wants_new(std::string_view key) const noexcept {
    return has_prefix_of(key) || awaits(key);
  }
  /// The wanted keys below `resolved()`, the empty key among them.
  [[nodiscard]] std::span<const std::uint32_t> ids() const noexcept { return ids_; }
  [[nodiscard]] std::uint32_t resolved() const noexcept { return resolved_; }
  [[nodiscard]] std::span<const std::string> prefixes() const noexcept { return prefixes_; }
  /// The keys that the stream had not seen when the filter was made.
  [[nodiscard]] std::size_t unseen_count() const noexcept { return unseen_offsets_.size(); }
  [[nodiscard]] std::string_view unseen(std::size_t i) const noexcept {
    return unseen_at(unseen_offsets_[i]);
  }
  [[nodiscard]] std::size_t key_count() const noexcept { return key_count_; }

 private:
  [[nodiscard]] std::string_view unseen_at(std::uint32_t offset) const noexcept;
  [[nodiscard]] bool has_prefix_of(std::string_view key) const noexcept;
  [[nodiscard]] bool awaits(std::string_view key) const noexcept;

  std::vector<std::string> prefixes_;  // Sorted, and none starts with another.
  std::vector<std::uint32_t> ids_{0};
  std::string unseen_text_;                    // Each key as a length byte and its text.
  std::vector<std::uint32_t> unseen_offsets_;  // In the keys' order.
  std::uint32_t resolved_ = 1;
  std::size_t key_count_ = 0;
};

}  // namespace fanwire::fanout
