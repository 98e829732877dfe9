// Checks count, order and content at the cost of two loads and one sum for each delivery.
#pragma once

#include <vector>

#include "harness/workload.hpp"

namespace fanwire::bench {

/// For each subscriber, a digest of the first and last 8 bytes of its messages, in their order.
class Digests {
 public:
  /// Pass it by value, and it stays in a register.
  struct Handler {
    std::uint64_t* digests;

    [[gnu::always_inline]] void operator()(std::uint64_t subscriber, Bytes payload) const noexcept {
      fold(digests[subscriber],
           load_word(payload.data()) + load_word(payload.data() + payload.size() - 8));
    }
  };

  explicit Digests(std::uint32_t subscribers) : digests_(subscribers, 1) {}
  /// What the workload's subscribers should have, from the message numbered `first` on.
  explicit Digests(const Workload& workload, std::uint32_t first = 0);

  [[nodiscard]] Handler handler() noexcept { return {digests_.data()}; }

  /// What the handler does for that stamp's payload.
  void add(std::uint32_t subscriber, Stamp stamp) noexcept {
    fold(digests_[subscriber], stamp.word + stamp.tail());
  }

  /// Throws Error, naming the first subscriber that differs.
  void require_equal(const Digests& expected) const;

 private:
  /// The factor is odd, so no later message can hide an earlier difference.
  static void fold(std::uint64_t& digest, std::uint64_t ends) noexcept {
    digest = digest * 3 + ends;
  }

  std::vector<std::uint64_t> digests_;
};

/// Throws Error, saying whether messages were lost or duplicated.
void require_count(std::uint64_t received, std::uint64_t expected);

}  // namespace fanwire::bench
