#pragma once

#include <vector>

#include "fanout/filter.hpp"

namespace fanwire::replay {

/// A bitmap of one filter's keys at a time. Replay publishers take turns with it, since one of
/// their own would cost each of them memory for every key in the stream.
class KeySet {
 public:
  /// Holds the filter's keys for as long as it lives.
  class Turn {
   public:
    Turn(KeySet& set, fanout::Filter& filter, const journal::KeyDictionary& dictionary)
        : bits_(set.bits_), filter_(filter), dictionary_(dictionary) {
      extend();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      for (const std::uint32_t id : filter_.ids()) bits_[id / 64] = 0;
    }

    [[nodiscard]] bool contains(std::uint32_t key) {
      if (key >= filter_.resolved()) [[unlikely]] {
        extend();
        if (key >= filter_.resolved()) return false;
      }
      return (bits_[key / 64] >> key % 64 & 1) != 0;
    }

   private:
    void extend() {
      filter_.resolve(dictionary_);
      bits_.resize(std::max<std::size_t>(bits_.size(), filter_.resolved() / 64 + 1));
      for (const std::uint32_t id : filter_.ids().subspan(loaded_)) {
        bits_[id / 64] |= std::uint64_t{1} << id % 64;
      }
      loaded_ = filter_.ids().size();
    }

    std::vector<std::uint64_t>& bits_;
    fanout::Filter& filter_;
    const journal::KeyDictionary& dictionary_;
    std::size_t loaded_ = 0;
  };

 private:
  std::vector<std::uint64_t> bits_;
};

}  // namespace fanwire::replay
