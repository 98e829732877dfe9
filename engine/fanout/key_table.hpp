#pragma once

#include <map>

#include "fanout/arena.hpp"
#include "fanout/identity_list.hpp"
#include "fanwire/stream.hpp"
#include "journal/key_dictionary.hpp"

namespace fanwire::fanout {

/// Who wants each key, and who waits for keys and prefixes that have yet to appear.
class KeyTable {
 public:
  KeyTable(const journal::KeyDictionary& dictionary, const SlotTable& slots, Arena& arena,
           SweepPolicy policy = {});
  KeyTable(const KeyTable&) = delete;
  KeyTable& operator=(const KeyTable&) = delete;

  /// From one other thread: takes the page faults of the tables of that many keys.
  void prepare(std::uint32_t keys) noexcept;

  /// Gives the dictionary's new keys their tables. Prefixes are resolved here, never per message.
  void admit_new_keys() {
    if (known_ != dictionary_.size()) [[unlikely]] {
      admit();
    }
  }

  /// Returns how many entries had to move, if the table grew.
  std::size_t add_key(Identity identity, std::uint32_t key);
  void add_unseen_key(Identity identity, std::string_view key);
  /// Covers the keys from the returned id on. Earlier ones are for the caller to add.
  [[nodiscard]] std::uint32_t add_prefix(Identity identity, std::string_view prefix);

  [[nodiscard]] const IdentityList* lists() const noexcept { return lists_; }
  void drop_stale(std::uint32_t key) noexcept { dropped_.add(lists_[key].drop_stale(slots_)); }

  /// Has the next few tables fetched. A trickle of messages would let the tables of quiet keys
  /// leave the cache, and each of their messages would then wait for memory.
  void keep_warm() noexcept {
    constexpr std::uint32_t step = 8;
    constexpr std::uint32_t keys_that_fit = 16'384;
    if (known_ > keys_that_fit) return;
    for (std::uint32_t i = 0; i < step; i += 2) __builtin_prefetch(lists_ + warm_key_ + i, 0, 2);
    warm_key_ = warm_key_ + step < known_ ? warm_key_ + step : 0;
  }

  /// Does a few microseconds of a sweep of every table. False once that sweep is complete.
  bool sweep_some();

  [[nodiscard]] std::uint64_t stale_dropped() const noexcept { return dropped_.value(); }

 private:
  using Waiting = std::pmr::map<std::pmr::string, IdentityList, std::less<>>;
  enum class Phase { unseen, prefixes, keys };

  void admit();
  static IdentityList& list_of(Waiting& waiting, std::string_view name);
  void add(IdentityList& list, Identity identity);
  void add_all(IdentityList& list, const IdentityList& waiting);
  std::size_t sweep(IdentityList& list);
  bool sweep_some_of(Waiting& waiting);

  const journal::KeyDictionary& dictionary_;
  const SlotTable& slots_;
  Arena& arena_;
  SweepPolicy policy_;
  base::Mapping storage_;  // Room for every possible key, so the tables never move.
  IdentityList* lists_;
  std::uint32_t known_ = 0;
  std::uint32_t warm_key_ = 0;
  std::uint32_t prepared_ = 0;

  Waiting unseen_{&arena_};
  Waiting prefixes_{&arena_};
  std::size_t prefix_bytes_max_ = 0;

  Phase phase_ = Phase::unseen;
  std::string sweep_name_;  // With room for any key.
  std::uint32_t sweep_key_ = 0;
  Counter dropped_;
};

}  // namespace fanwire::fanout
