// Messages copied into columns, which NumPy then views.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "feed/describe.hpp"

namespace fanwire::python {

/// For a block from malloc. Filling a large one would otherwise be mostly page faults.
void prefer_huge_pages(void* block, std::size_t bytes) noexcept;

/// Unlike a vector, it grows by realloc, which moves a large one's pages without copying them.
template <class Item>
class Column {
 public:
  explicit Column(std::size_t capacity) { reserve(std::max<std::size_t>(capacity, 8)); }
  Column(Column&& other) noexcept
      : begin_(std::exchange(other.begin_, nullptr)), end_(other.end_), limit_(other.limit_) {}
  Column& operator=(Column&&) = delete;
  ~Column() { std::free(begin_); }

  [[gnu::always_inline]] void add(Item item) { *extend(1) = item; }
  [[gnu::always_inline]] void add(std::span<const Item> items) {
    if (!items.empty()) std::memcpy(extend(items.size()), items.data(), items.size_bytes());
  }

  [[nodiscard]] std::size_t size() const noexcept { return items().size(); }
  [[nodiscard]] std::span<const Item> items() const noexcept { return {begin_, end_}; }

  /// Returns the new items, which are yet to be written.
  [[gnu::always_inline]] Item* extend(std::size_t count) {
    if (count > static_cast<std::size_t>(limit_ - end_)) [[unlikely]] {
      reserve(std::max(2 * size(), size() + count));
    }
    return std::exchange(end_, end_ + count);
  }

 private:
  [[gnu::noinline]] void reserve(std::size_t capacity) {
    const std::size_t used = size();
    auto* const moved = static_cast<Item*>(std::realloc(begin_, capacity * sizeof(Item)));
    if (moved == nullptr) throw std::bad_alloc();
    prefer_huge_pages(moved, capacity * sizeof(Item));
    begin_ = moved;
    end_ = moved + used;
    limit_ = moved + capacity;
  }

  Item* begin_ = nullptr;
  Item* end_ = nullptr;
  Item* limit_ = nullptr;
};

/// The keys that a subscription has met. It only grows, while other threads may read its batches.
struct KeyList {
  std::mutex mutex;
  std::vector<std::string> texts;
};

struct Batch {
  explicit Batch(std::shared_ptr<KeyList> key_list, std::size_t messages = 0, std::size_t bytes = 0)
      : keys(std::move(key_list)),
        sequences(messages),
        times(messages),
        key_indexes(messages),
        offsets(messages + 1),
        data(bytes) {
    offsets.add(0);
  }

  [[gnu::always_inline]] void add(Sequence sequence, TimeNs time, std::uint32_t key_index,
                                  Bytes payload) {
    feed::copy_message(data.extend(payload.size()), payload);
    offsets.add(static_cast<std::int64_t>(data.size()));
    key_indexes.add(key_index);
    times.add(time);
    sequences.add(sequence);
  }
  /// Adds `other`'s messages from `start` to just before `stop`. Both must have the same keys.
  void add(const Batch& other, std::size_t start, std::size_t stop);

  [[nodiscard]] std::size_t size() const noexcept { return sequences.size(); }
  [[nodiscard]] Bytes payload(std::size_t index) const noexcept {
    const std::byte* const base = data.items().data();
    return {base + offsets.items()[index], base + offsets.items()[index + 1]};
  }

  /// Of its longest key.
  [[nodiscard]] std::size_t key_bytes() const;
  /// Writes each message's key, padded with zeros to `key_bytes()` or more.
  void write_keys(std::span<std::byte> into, std::size_t width) const;

  std::shared_ptr<KeyList> keys;
  Column<Sequence> sequences;
  Column<TimeNs> times;
  Column<std::uint32_t> key_indexes;
  Column<std::int64_t> offsets;  // Into `data`, with one more for its end.
  Column<std::byte> data;
};

/// Fills `width` bytes with as much of `text` as fits, and then zeros, as NumPy's strings are.
inline void write_padded(std::byte* into, std::size_t width, std::string_view text) noexcept {
  if (width == sizeof(std::uint64_t) && !text.empty() && text.size() <= width) {
    const std::uint64_t word = feed::number_in(as_bytes(text), std::endian::little);
    std::memcpy(into, &word, sizeof word);
    return;
  }
  const std::size_t used = text.copy(reinterpret_cast<char*>(into), width);
  std::memset(into + used, 0, width - used);
}

}  // namespace fanwire::python
