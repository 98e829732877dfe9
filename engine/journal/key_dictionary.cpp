#include "journal/key_dictionary.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

#include "base/random.hpp"

namespace fanwire::journal {
namespace {

constexpr std::uint32_t id_mask = (1U << 24) - 1;
static_assert(keys_max <= id_mask);

constexpr std::uint32_t tag_of(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash >> 32) & ~id_mask;
}

}  // namespace

KeyDictionary::Table::Table(std::size_t cell_count)
    : storage(base::Mapping::anonymous(cell_count * sizeof(std::uint32_t))),
      cells(storage.as<std::atomic<std::uint32_t>>()),
      mask(cell_count - 1) {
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
  populate_prepared(mapping_, base::Access::write);
}

void KeyDictionary::populate_prepared(const base::Mapping& mapping, base::Access access) noexcept {
  constexpr std::size_t typical_entry_bytes = 12;
  mapping.populate(access, 0, keys_prepared * sizeof(std::uint32_t));
  mapping.populate(access, detail::KeyNames::text_offset, keys_prepared * typical_entry_bytes);
}

std::uint64_t KeyDictionary::hash(std::string_view text) const noexcept {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed_);
}

std::optional<KeyId> KeyDictionary::find(std::string_view text) const noexcept {
  if (text.empty()) return KeyId::keyless;
  // order(key): pairs with `grow` and `insert`.
  const Table& table = *table_.load(std::memory_order_acquire);
  const std::uint64_t hashed = hash(text);
  for (std::size_t at = hashed & table.mask;; at = (at + 1) & table.mask) {
    const std::uint32_t cell = table.cells[at].load(std::memory_order_acquire);
    if (cell == 0) return std::nullopt;
    if ((cell & ~id_mask) == tag_of(hashed) && name(cell & id_mask) == text) {
      return KeyId{cell & id_mask};
    }
  }
}

bool KeyDictionary::has_room_for(std::string_view text) const noexcept {
  return size() <= keys_max && text_bytes_ + 1 + text.size() <= text_bytes_max;
}

KeyId KeyDictionary::add(std::string_view text) {
  const std::uint32_t id = size();
  if (std::size_t{id} * 2 > tables_.back().mask) grow();
  std::byte* entry = mapping_.data() + detail::KeyNames::text_offset + text_bytes_;
  entry[0] = static_cast<std::byte>(text.size());
  std::memcpy(entry + 1, text.data(), text.size());
  mapping_.as<std::uint32_t>()[id] = static_cast<std::uint32_t>(text_bytes_);
  text_bytes_ += 1 + text.size();
  // The cell first, so that `find` knows every key below `size`.
  tables_.back().insert(hash(text), id);
  // order(key): publishes the name.
  size_.store(id + 1, std::memory_order_release);
  return KeyId{id};
}

void KeyDictionary::grow() {
  Table& larger = tables_.emplace_back(2 * (tables_.back().mask + 1));
  for (std::uint32_t id = 1; id < size(); ++id) larger.insert(hash(name(id)), id);
  // order(key): publishes the filled table.
  table_.store(&larger, std::memory_order_release);
}

}  // namespace fanwire::journal
