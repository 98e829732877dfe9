// What the feed benchmarks share about their synthetic day.
#pragma once

#include <algorithm>

#include "feed/synthetic_itch.hpp"
#include "harness/checker.hpp"

namespace fanwire::bench {

struct Expected {
  Digests digests;
  std::uint64_t deliveries = 0;
};

/// What an audience should get of a day, after its first `skipped` messages. The workload's keys
/// stand for the day's symbols, which are drawn by the same law.
[[nodiscard]] inline Expected expect_of(const feed::SyntheticDay& day, const Workload& workload,
                                        std::uint64_t skipped = 0) {
  const std::uint32_t subscribers = workload.audience().subscribers;
  Expected expected{Digests(subscribers)};
  feed::SyntheticItch itch(day);
  for (std::uint64_t index = 0; index < day.messages; ++index) {
    const Bytes message = itch.next();
    if (index < skipped) continue;
    const auto deliver = [&](std::uint32_t subscriber) {
      expected.digests.handler()(subscriber, message);
      ++expected.deliveries;
    };
    const int locate = std::to_integer<int>(message[1]) << 8 | std::to_integer<int>(message[2]);
    if (locate == 0) {
      for (std::uint32_t subscriber = 0; subscriber < subscribers; ++subscriber)
        deliver(subscriber);
    } else {
      std::ranges::for_each(workload.subscribers_of(static_cast<std::uint16_t>(locate - 1)),
                            deliver);
    }
  }
  return expected;
}

}  // namespace fanwire::bench
