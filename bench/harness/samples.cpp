#include "harness/samples.hpp"

#include <algorithm>

namespace fanwire::bench {

Figures Samples::percentiles() {
  if (count_ == 0) throw Error("no message was timed");
  const std::span<float> kept = std::span(spans_).first(count_).subspan(count_ / 20);
  const auto at = [&](std::size_t per_mille) {
    const auto nth = kept.begin() + static_cast<std::ptrdiff_t>(kept.size() * per_mille / 1000);
    std::nth_element(kept.begin(), nth, kept.end());
    return static_cast<double>(*nth) / ticks_per_ns();
  };
  return {{"p50_ns", at(500)}, {"p99_ns", at(990)}, {"p999_ns", at(999)}};
}

}  // namespace fanwire::bench
