#pragma once

#include <vector>

#include "fanout/filter.hpp"

namespace fanwire::replay {

/// A bitmap of one filter's keys at a time. Replay publishers take turns with it, since one of
/// their own would cost each of them memory for every key in the stream.
class KeySet {
 public:
  /// Whether a bitmap is small beside the filter's list of keys. Such a filter should have a set of
  /// its own, as loading its keys for each turn would take far longer than the turn.
  [[nodiscard]] static bool suits_one(const fanout::Filter& filter) noexcept {
    constexpr std::size_t keys_min = 1024;
    return filter.ids().size() > std::max<std::size_t>(keys_min, filter.resolved() / 64);
  }

  /// One that `keeps` its keys between turns serves one filter only.
  explicit KeySet(bool keeps = false) noexcept : keeps_(keeps) {}

  /// Holds the filter's keys for as long as it lives.
  class Turn {
   public:
    Turn(KeySet& set, fanout::Filter& filter, const journal::KeyDictionary& dictionary)
        : set_(set), bits_(set.bits_), filter_(filter), dictionary_(dictionary) {
      extend();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (set_.keeps_) return;
      for (const std::uint32_t id : filter_.ids()) bits_[id / 64] = 0;
      set_.loaded_ = 0;
    }

    [[nodiscard]] bool contains(std::uint32_t key) {
      // Only a hand-over meets such a key, on the sequencer's thread, where nothing may allocate.
      if (key >= filter_.resolved()) [[unlikely]] {
        return key < dictionary_.size() && filter_.wants_new(dictionary_.name(key));
      }
      return (bits_[key / 64] >> key % 64 & 1) != 0;
    }

   private:
    void extend() {
      filter_.resolve(dictionary_);
      bits_.resize(std::max<std::size_t>(bits_.size(), filter_.resolved() / 64 + 1));
      for (const std::uint32_t id : filter_.ids().subspan(set_.loaded_)) {
        bits_[id / 64] |= std::uint64_t{1} << id % 64;
      }
      set_.loaded_ = filter_.ids().size();
    }

    KeySet& set_;
    std::vector<std::uint64_t>& bits_;
    fanout::Filter& filter_;
    const journal::KeyDictionary& dictionary_;
  };

 private:
  std::vector<std::uint64_t> bits_;
  std::size_t loaded_ = 0;  // So many of the filter's keys are in it.
  bool keeps_;
};

}  // namespace fanwire::replay
