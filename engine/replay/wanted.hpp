// Which messages a replay publisher wants, for its scans and its look-ups alike.
#pragma once

#include "replay/publisher.hpp"

namespace fanwire::replay {

/// The test for a subscription that wants everything, whose entries are spans.
struct Everything {
  constexpr bool operator()(const journal::Record& /*record*/, journal::Place /*place*/) const {
    return true;
  }
};

template <class Use>
auto Publisher::with_test(KeySet::Turn& keys, Use&& use) {
  if (latest_) {
    const bool keyless = bounds_.thinning == Bounds::Thinning::conflate;
    auto next = std::lower_bound(latest_->begin(), latest_->end(), place_);
    return use(
        [&, keyless, end = latest_->end()](const journal::Record& record, journal::Place place) {
          while (next != end && *next < place) ++next;
          return (next != end && *next == place) || (keyless && record.key == 0);
        });
  }
  if (filter_.everything()) return use(Everything{});
  return use(
      [&](const journal::Record& record, journal::Place) { return keys.contains(record.key); });
}

}  // namespace fanwire::replay
