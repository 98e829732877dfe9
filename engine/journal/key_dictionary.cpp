#include "journal/key_dictionary.hpp"

#define XXH_INLINE_ALL
#include <sys/mman.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/random.hpp"

namespace fanwire::journal {
namespace {

constexpr std::uint32_t id_mask = (1U << 24) - 1;
static_assert(keys_max <= id_mask);

constexpr std::size_t typical_entry_bytes = 12;
/// In eighths of a table: when a larger one is prepared, and when it must be there.
constexpr std::size_t load_due = 3;
constexpr std::size_t load_max = 5;

constexpr std::uint32_t tag_of(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash >> 32) & ~id_mask;
}

}  // namespace

KeyDictionary::Table::Table(std::size_t cell_count)
    : storage(base::Mapping::anonymous(cell_count * sizeof(std::uint32_t))),
      cells(storage.as<std::atomic<std::uint32_t>>()),
      mask(cell_count - 1) {
  storage.advise(MADV_HUGEPAGE, 0, storage.size());
  storage.populate(base::Access::write, 0, storage.size());
}

void KeyDictionary::Table::insert(std::uint64_t hash, std::uint32_t id) noexcept {
  std::size_t at = hash & mask;
  // Relaxed: only this thread writes cells.
  while (cells[at].load(std::memory_order_relaxed) != 0) at = (at + 1) & mask;
  // order(key): the name is written first.
  cells[at].store(tag_of(hash) | id, std::memory_order_release);
}

KeyDictionary::KeyDictionary()
    : memory_(base::create_shared_memory("fanwire-keys", memory_bytes)),
      mapping_(memory_, memory_bytes, base::Access::write),
      seed_(base::random_id()),
      table_(&tables_.emplace_back(std::size_t{2} * keys_prepared)) {
  base::forbid_new_writers(memory_);
}

void KeyDictionary::populate_prepared(const base::Mapping& mapping, base::Access access) noexcept {
  mapping.populate(access, 0, keys_prepared * sizeof(std::uint32_t));
  mapping.populate(access, detail::KeyNames::text_offset, keys_prepared * typical_entry_bytes);
}

std::uint64_t KeyDictionary::hash(std::string_view text) const noexcept {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed_);
}

[[gnu::flatten]] std::uint32_t KeyDictionary::look_up(std::string_view text) const noexcept {
  if (text.empty()) return static_cast<std::uint32_t>(KeyId::keyless);
  // order(key): pairs with `table_with_room` and `insert`.
  const Table& table = *table_.load(std::memory_order_acquire);
  const std::uint64_t hashed = hash(text);
  for (std::size_t at = hashed & table.mask;; at = (at + 1) & table.mask) {
    const std::uint32_t cell = table.cells[at].load(std::memory_order_acquire);
    if (cell == 0) return absent;
    if ((cell & ~id_mask) == tag_of(hashed) && name(cell & id_mask) == text) return cell & id_mask;
  }
}

bool KeyDictionary::has_room_for(std::string_view text) const noexcept {
  return size() <= keys_max && text_bytes_ + 1 + text.size() <= text_bytes_max;
}

KeyId KeyDictionary::add(std::string_view text) {
  const std::uint32_t id = size();
  Table& table = table_with_room();
  std::byte* entry = mapping_.data() + detail::KeyNames::text_offset + text_bytes_;
  entry[0] = static_cast<std::byte>(text.size());
  std::memcpy(entry + 1, text.data(), text.size());
  mapping_.as<std::uint32_t>()[id] = static_cast<std::uint32_t>(text_bytes_);
  text_bytes_ += 1 + text.size();
  // The cell first, so that `find` knows every key below `size`.
  table.insert(hash(text), id);
  // order(key): publishes the name.
  size_.store(id + 1, std::memory_order_release);
  return KeyId{id};
}

void KeyDictionary::keep_warm(std::uint32_t turn) const noexcept {
  constexpr std::uint32_t keys_that_fit = 16'384;
  constexpr std::size_t cells_per_line = 16;
  if (size() > keys_that_fit) return;
  // Relaxed: only this thread writes it.
  const Table& table = *table_.load(std::memory_order_relaxed);
  __builtin_prefetch(table.cells + (turn * cells_per_line & table.mask), 0, 2);
  const std::size_t line = std::size_t{turn} * 64;
  const auto fetch = [&](std::size_t start, std::size_t bytes) {
    __builtin_prefetch(mapping_.data() + start + (line & (std::bit_ceil(bytes) - 1)), 0, 2);
  };
  fetch(0, size() * sizeof(std::uint32_t));
  fetch(detail::KeyNames::text_offset, text_bytes_);
}

KeyDictionary::Table& KeyDictionary::table_with_room() {
  // Relaxed: only this thread writes it.
  Table& table = *table_.load(std::memory_order_relaxed);
  if (std::size_t{size()} * 8 > table.mask * load_max) prepare_table();
  // order(larger): pairs with prepare_table.
  Table* const larger = larger_.load(std::memory_order_acquire);
  if (larger == nullptr) return table;
  larger_ = nullptr;
  fill(*larger);
  // order(key): publishes the filled table.
  table_.store(larger, std::memory_order_release);
  return *larger;
}

void KeyDictionary::fill(Table& table) const noexcept {
  // In rounds, as keys may be added meanwhile.
  while (table.filled < size()) {
    for (const std::uint32_t end = size(); table.filled < end; ++table.filled) {
      table.insert(hash(name(table.filled)), table.filled);
    }
  }
}

void KeyDictionary::prepare_table() {
  const std::scoped_lock lock(tables_mutex_);
  const Table& last = tables_.back();
  if (&last != table_ || std::size_t{size()} * 8 <= last.mask * load_due) return;
  Table& larger = tables_.emplace_back(2 * (last.mask + 1));
  fill(larger);
  // order(larger): hands the table to the thread that adds.
  larger_.store(&larger, std::memory_order_release);
}

std::size_t KeyDictionary::text_end(std::uint32_t id) const noexcept {
  return mapping_.as<std::uint32_t>()[id] + 1 + name(id).size();
}

bool KeyDictionary::wants_preparing() const noexcept {
  constexpr std::uint32_t every_keys = 4096;
  constexpr std::size_t every_bytes = 64 << 10;
  return size() % every_keys == 0 ||
         text_end(size() - 2) / every_bytes != text_bytes_ / every_bytes;
}

std::uint32_t KeyDictionary::prepare_names() noexcept {
  constexpr std::size_t entry_bytes_max = 64;
  const std::uint32_t count = size();
  const std::size_t used = text_end(count - 1);
  // As many as can come while a larger table is filled.
  const std::uint32_t ahead = std::max(keys_prepared, count / 3 * 2);
  const std::size_t entry_bytes = std::clamp(used / count, typical_entry_bytes, entry_bytes_max);
  const std::uint32_t keys = std::min<std::uint32_t>(count + ahead, keys_max + 1);
  const std::size_t text = std::clamp(used + ahead * entry_bytes, text_prepared_, text_bytes_max);
  mapping_.populate(base::Access::write, names_prepared_ * sizeof(std::uint32_t),
                    (keys - names_prepared_) * sizeof(std::uint32_t));
  mapping_.populate(base::Access::write, detail::KeyNames::text_offset + text_prepared_,
                    text - text_prepared_);
  text_prepared_ = text;
  return names_prepared_ = keys;
}

}  // namespace fanwire::journal
