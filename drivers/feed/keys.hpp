// From a feed's message to its key. What takes a Batch is always inlined, to keep it in registers.
#pragma once

#include <memory>

#include "fanwire/stream.hpp"
#include "feed/layouts.hpp"
#include "feed/notes.hpp"

namespace fanwire::feed {

[[nodiscard]] inline std::string_view symbol_text(const std::uint64_t& symbol) noexcept {
  return without_padding({reinterpret_cast<const char*>(&symbol), symbol_bytes});
}

/// An entry for each 16-bit index, all zeros at first.
class KeyTable {
 public:
  struct Entry {
    std::uint64_t symbol;  // As on the wire; 0 if it is not known.
    KeyId key;
  };

  static constexpr unsigned index_bits = 16;
  static constexpr std::size_t size = std::size_t{1} << index_bits;

  KeyTable() { clear(); }
  void clear() noexcept { std::memset(entries_.get(), 0, size * sizeof(Entry)); }
  Entry& operator[](std::size_t index) noexcept { return entries_[index]; }
  /// GCC drops a call that only prefetches, so its callers must be inlined too.
  [[gnu::always_inline]] void prefetch(std::size_t index) const noexcept {
    __builtin_prefetch(&entries_[index]);
  }

 private:
  std::unique_ptr<Entry[]> entries_ = std::make_unique_for_overwrite<Entry[]>(size);
};

/// Keys ITCH messages by stock locate, and journals what it learns.
class ItchKeys {
 public:
  explicit ItchKeys(const notes::Notes& recovered);

  /// Forgets every locate, unless they were learnt in this same session or date.
  Status enter(Batch& batch, std::string_view scope);

  [[gnu::always_inline]] void expect(Bytes message) const noexcept {
    if (message.size() >= 3) entries_.prefetch(itch::locate_of(message));
  }

  [[gnu::always_inline]] Status find(Batch& batch, Bytes message, KeyId& key) noexcept {
    key = KeyId::keyless;
    if (!itch::is_known(message)) [[unlikely]] {
      return Status::ok;
    }
    const Shape shape = itch::shape_of(message[0]);
    const std::uint16_t locate = itch::locate_of(message);
    KeyTable::Entry& entry = entries_[locate];
    // Types come in no order, so a mask stands in for a branch on whether this one has a symbol.
    const auto mask = static_cast<std::uint64_t>(std::int64_t{shape.symbol_mask});
    const auto symbol = load_little<std::uint64_t>(message.data() + shape.symbol_offset) & mask;
    if (symbol == (entry.symbol & mask) && entry.key != unresolved) [[likely]] {
      key = entry.key;
      return Status::ok;
    }
    if (locate == 0) return Status::ok;

    if (prepare_note(locate, symbol)) {
      const Status noted = batch.note(note_name_.view(), note_value_.view());
      if (noted != Status::ok) return noted;
      entry = {symbol, unresolved};
    }
    KeyId found{};
    const Status status = batch.key(key_text(locate), found);
    if (status == Status::ok) key = entry.key = found;
    return status;
  }

 private:
  static constexpr KeyId unresolved = KeyId::keyless;  // Only locate 0 has no key.

  struct ShortText {
    std::array<char, 32> letters = {};
    std::size_t size = 0;
    [[nodiscard]] std::string_view view() const noexcept { return {letters.data(), size}; }
  };

  /// False if the symbol teaches nothing.
  bool prepare_note(std::uint16_t locate, std::uint64_t symbol) noexcept;
  std::string_view key_text(std::uint16_t locate) noexcept;

  KeyTable entries_;
  std::string scope_;
  // Notes of an earlier generation are stale, so forgetting takes one record.
  std::uint64_t generation_ = 0;
  ShortText note_name_;
  ShortText note_value_;
  ShortText unnamed_key_;
};

/// Keys IEX messages by symbol, through a direct-mapped cache of the stream's dictionary.
class IexKeys {
 public:
  [[gnu::always_inline]] Status find(Batch& batch, Bytes message, KeyId& key) noexcept {
    key = KeyId::keyless;
    if (!iex::is_known(message)) [[unlikely]] {
      return Status::ok;
    }
    const Shape shape = iex::shape_of(message[0]);
    if (shape.symbol_offset == 0) [[unlikely]] {
      return Status::ok;
    }
    const auto symbol = load_little<std::uint64_t>(message.data() + shape.symbol_offset);
    KeyTable::Entry& slot = slots_[symbol * 0x9E37'79B9'7F4A'7C15 >> (64 - KeyTable::index_bits)];
    if (slot.symbol != symbol) [[unlikely]] {
      KeyId found{};
      const Status status = batch.key(
          without_padding(as_text(message.subspan(shape.symbol_offset, symbol_bytes))), found);
      if (status != Status::ok) return status;
      slot = {symbol, found};
    }
    key = slot.key;
    return Status::ok;
  }

 private:
  KeyTable slots_;  // Five for each symbol that IEX trades.
};

}  // namespace fanwire::feed
