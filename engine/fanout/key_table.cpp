#include "fanout/key_table.hpp"

#include "fanout/prefault.hpp"

namespace fanwire::fanout {
namespace {

constexpr std::size_t sweep_step_entries = 1024;
// A table doubles only when most of it is live.
static_assert(sizeof(Identity) * 2 * subscribers_max <= Arena::chunk_bytes);

}  // namespace

KeyTable::KeyTable(const journal::KeyDictionary& dictionary, const SlotTable& slots, Arena& arena,
                   SweepPolicy policy)
    : dictionary_(dictionary),
      slots_(slots),
      arena_(arena),
      policy_(policy),
      storage_(
          base::Mapping::anonymous((keys_max + 1 + IdentityList::block) * sizeof(IdentityList))),
      lists_(storage_.as<IdentityList>()) {
  sweep_name_.assign(key_bytes_max, ' ').clear();
  admit();
}

void KeyTable::prepare(std::uint32_t keys) noexcept {
  prefault(lists_, prepared_, keys);
  prepared_ = std::max(prepared_, keys);
}

IdentityList& KeyTable::list_of(Waiting& waiting, std::string_view name) {
  const auto at = waiting.lower_bound(name);
  if (at != waiting.end() && at->first == name) return at->second;
  return waiting.emplace_hint(at, std::piecewise_construct, std::tuple(name), std::tuple())->second;
}

void KeyTable::admit() {
  for (const std::uint32_t size = dictionary_.size(); known_ < size; ++known_) {
    IdentityList& list = *std::construct_at(&lists_[known_]);
    const std::string_view key = dictionary_.name(known_);
    const auto named = unseen_.find(key);
    try {
      if (named != unseen_.end()) add_all(list, named->second);
      for (std::size_t bytes = std::min(key.size(), prefix_bytes_max_); bytes > 0; --bytes) {
        const auto waiting = prefixes_.find(key.substr(0, bytes));
        if (waiting != prefixes_.end()) add_all(list, waiting->second);
      }
    } catch (...) {
      list.clear(arena_);  // The next try begins afresh.
      throw;
    }
    // Last, so that a lack of memory above leaves them for the next try.
    if (named != unseen_.end()) {
      named->second.clear(arena_);
      unseen_.erase(named);
    }
  }
}

void KeyTable::add(IdentityList& list, Identity identity) {
  dropped_.add(list.add(identity, slots_, policy_, arena_));
}

void KeyTable::add_all(IdentityList& list, const IdentityList& waiting) {
  for (const Identity identity : waiting) {
    if (slots_.holds(identity)) add(list, identity);
  }
}

std::size_t KeyTable::add_key(Identity identity, std::uint32_t key) {
  if (key >= known_) admit();
  IdentityList& list = lists_[key];
  const std::size_t before = list.capacity();
  add(list, identity);
  return list.capacity() > before ? before : 0;
}

void KeyTable::add_unseen_key(Identity identity, std::string_view key) {
  if (const auto id = dictionary_.find(key); id && static_cast<std::uint32_t>(*id) < known_) {
    add_key(identity, static_cast<std::uint32_t>(*id));
  } else {
    add(list_of(unseen_, key), identity);
  }
}

std::uint32_t KeyTable::add_prefix(Identity identity, std::string_view prefix) {
  admit_new_keys();
  add(list_of(prefixes_, prefix), identity);
  prefix_bytes_max_ = std::max(prefix_bytes_max_, prefix.size());
  return known_;
}

std::size_t KeyTable::sweep(IdentityList& list) {
  constexpr std::size_t cost_of_a_used_table = 16;
  const std::size_t cost = list.size() == 0 ? 1 : cost_of_a_used_table + list.size();
  dropped_.add(list.drop_stale(slots_));
  try {
    list.shrink(arena_);
  } catch (const std::exception&) {
    // With no memory for a smaller table, the large one serves.
  }
  return cost;
}

bool KeyTable::sweep_some_of(Waiting& waiting) {
  auto at = waiting.lower_bound(std::string_view(sweep_name_));
  for (std::size_t cost = 0; at != waiting.end() && cost < sweep_step_entries;) {
    cost += sweep(at->second);
    at = at->second.size() == 0 ? waiting.erase(at) : std::next(at);
  }
  sweep_name_ = at == waiting.end() ? "" : std::string_view(at->first);
  return at != waiting.end();
}

bool KeyTable::sweep_some() {
  switch (phase_) {
    case Phase::unseen:
      if (!sweep_some_of(unseen_)) phase_ = Phase::prefixes;
      return true;
    case Phase::prefixes:
      if (!sweep_some_of(prefixes_)) phase_ = Phase::keys;
      return true;
    case Phase::keys:
      for (std::size_t cost = 0; sweep_key_ < known_ && cost < sweep_step_entries; ++sweep_key_) {
        cost += sweep(lists_[sweep_key_]);
      }
      if (sweep_key_ < known_) return true;
  }
  sweep_key_ = 0;
  phase_ = Phase::unseen;
  return false;
}

}  // namespace fanwire::fanout
