#include "harness/checker.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fanwire::bench {

Digests::Digests(const Workload& workload, std::uint32_t first)
    : Digests(workload.audience().subscribers) {
  const bool keyed = workload.audience().keyed;
  for (std::uint32_t index = first; index < workload.messages(); ++index) {
    const Stamp stamp = workload.stamp(index);
    const auto matching = workload.subscribers_of(stamp.key());
    for (const std::uint16_t subscriber : keyed ? matching : matching.first(1)) {
      add(subscriber, stamp);
    }
  }
  if (!keyed) std::ranges::fill(digests_, std::uint64_t{digests_.front()});
}

void Digests::require_equal(const Digests& expected) const {
  const auto wrong = std::ranges::mismatch(digests_, expected.digests_).in1;
  if (wrong == digests_.end()) return;
  throw Error(fmt::format("subscriber {} got wrong messages, or the right ones in the wrong order",
                          wrong - digests_.begin()));
}

void require_count(std::uint64_t received, std::uint64_t expected) {
  if (received == expected) return;
  throw Error(fmt::format("messages were {}: {} deliveries instead of {}",
                          received < expected ? "lost" : "duplicated", received, expected));
}

}  // namespace fanwire::bench
