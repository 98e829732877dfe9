#include "journal/key_dictionary.hpp"

#include <bit>
#include <cstring>

#include "base/headroom.hpp"

namespace fanwire::journal {
namespace {

constexpr std::size_t typical_entry_bytes = 12;
constexpr std::size_t first_cell_count = 1024;

}  // namespace

KeyDictionary::KeyDictionary()
    : memory_(base::create_shared_memory("fanwire-keys", memory_bytes)),
      mapping_(memory_, memory_bytes, base::Access::write),
      finder_(&finders_.emplace_back(first_cell_count, names())) {
  base::forbid_new_writers(memory_);
}

void KeyDictionary::populate_prepared(const base::Mapping& mapping, base::Access access) noexcept {
  mapping.populate(access, 0, keys_prepared * sizeof(std::uint32_t));
  mapping.populate(access, detail::KeyNames::text_offset, keys_prepared * typical_entry_bytes);
}

bool KeyDictionary::has_room_for(std::string_view text) const noexcept {
  return size() <= keys_max && text_bytes_ + 1 + text.size() <= text_bytes_max;
}

bool KeyDictionary::reserve() noexcept try {
  finder_with_room();
  return true;
} catch (const std::exception&) {
  return false;
}

void KeyDictionary::write_name(std::uint32_t id, std::string_view text) noexcept {
  std::byte* entry = mapping_.data() + detail::KeyNames::text_offset + text_bytes_;
  entry[0] = static_cast<std::byte>(text.size());
  std::memcpy(entry + 1, text.data(), text.size());
  mapping_.as<std::uint32_t>()[id] = static_cast<std::uint32_t>(text_bytes_);
  text_bytes_ += 1 + text.size();
}

KeyId KeyDictionary::add(std::string_view text) {
  const std::uint32_t id = size();
  KeyFinder& finder = finder_with_room();
  write_name(id, text);
  // The cell first, so that `find` knows every key below `size`.
  finder.extend_to(id + 1);
  // order(key): publishes the name.
  size_.store(id + 1, std::memory_order_release);
  return KeyId{id};
}

void KeyDictionary::restore(std::string_view text) noexcept {
  write_name(size(), text);
  // order(key): as in `add`.
  size_.store(size() + 1, std::memory_order_release);
}

void KeyDictionary::end_restoring() { finder_with_room().extend_to(size()); }

void KeyDictionary::keep_warm(std::uint32_t turn) const noexcept {
  constexpr std::uint32_t keys_that_fit = 16'384;
  const std::uint32_t id = turn & (std::bit_ceil(size()) - 1);
  if (id == 0 || id >= size() || size() > keys_that_fit) return;
  // Relaxed: only this thread writes it.
  finder_.load(std::memory_order_relaxed)->prefetch(id);
}

// A larger one is due at half full, and must be there at three quarters.
KeyFinder& KeyDictionary::finder_with_room() {
  // Relaxed: only this thread writes it.
  KeyFinder& finder = *finder_.load(std::memory_order_relaxed);
  if (size() > finder.cell_count() / 4 * 3) prepare_finder(size());
  // order(larger): pairs with prepare_finder.
  KeyFinder* const larger = larger_.load(std::memory_order_acquire);
  if (larger == nullptr) return finder;
  larger_ = nullptr;
  larger->extend_to(size());
  // order(key): publishes the filled finder.
  finder_.store(larger, std::memory_order_release);
  return *larger;
}

void KeyDictionary::prepare_finder(std::size_t key_count) {
  const std::scoped_lock lock(finders_mutex_);
  if (&finders_.back() != finder_) return;
  while (finders_discarded_ + 1 < finders_.size()) finders_[finders_discarded_++].discard();
  if (2 * key_count <= finders_.back().cell_count()) return;
  const std::size_t cell_count = std::bit_ceil(2 * key_count);
  // One that is as large as a segment could take the room that is kept for the next.
  constexpr std::size_t large_bytes = 64 << 20;
  if (const std::size_t bytes = cell_count * KeyFinder::cell_bytes; bytes >= large_bytes)
    base::check_address_headroom(bytes);
  KeyFinder& larger = finders_.emplace_back(cell_count, names());
  // In rounds, as keys may be added meanwhile, but never more than the present one can hold.
  while (larger.end() < size()) larger.extend_to(size());
  // order(larger): hands it to the thread that adds.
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
  const std::uint32_t ahead = std::max(keys_prepared, count / 2);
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
