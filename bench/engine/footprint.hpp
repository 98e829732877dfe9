#pragma once

#include "harness/round.hpp"

namespace fanwire::bench {

/// An engine's peak memory, and the quantities that its limit depends on.
struct Footprint {
  std::uint64_t bytes = 0;
  std::uint64_t bytes_before = 0;  ///< Before the keys or the subscribers that the case is about.
  std::uint64_t keys = 0;
  std::uint64_t key_text_bytes = 0;
  std::uint64_t subscribers = 0;
  std::uint64_t subscribed_keys = 0;

  [[nodiscard]] Figures figures() const {
    const auto figure = [](std::uint64_t value) { return static_cast<double>(value); };
    return {{"bytes", figure(bytes)},
            {"bytes_before", figure(bytes_before)},
            {"keys", figure(keys)},
            {"key_text_bytes", figure(key_text_bytes)},
            {"subscribers", figure(subscribers)},
            {"subscribed_keys", figure(subscribed_keys)}};
  }
};

}  // namespace fanwire::bench
