#pragma once

#include <vector>

#include "harness/clock.hpp"
#include "harness/round.hpp"

namespace fanwire::bench {

/// Latencies, in memory that is touched before the round.
class Samples {
 public:
  explicit Samples(std::size_t capacity) : spans_(capacity) {}

  void add(Ticks span) noexcept {
    if (count_ < spans_.size()) spans_[count_++] = static_cast<float>(span);
  }

  /// `p50_ns`, `p99_ns` and `p999_ns`. The first twentieth of the samples is warm-up.
  [[nodiscard]] Figures percentiles();

 private:
  std::vector<float> spans_;
  std::size_t count_ = 0;
};

}  // namespace fanwire::bench
