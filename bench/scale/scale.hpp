// Each job at its usual size and at ten times it. docs/scale.md gives the method.
#pragma once

#include "harness/catalog.hpp"
#include "harness/clock.hpp"

namespace fanwire::bench {

void add_day_cases(Catalog& catalog);
void add_key_cases(Catalog& catalog);
void add_payload_cases(Catalog& catalog);
void add_storm_cases(Catalog& catalog);
void add_stream_cases(Catalog& catalog);
void add_subscriber_cases(Catalog& catalog);

/// Adds `scale/JOB:SIZE/fanwire` for each size. `run_round` gets the size in full, to scale it.
void add_sizes(Catalog& catalog, const std::string& job, std::initializer_list<std::uint32_t> sizes,
               const std::function<Figures(std::uint32_t)>& run_round);

template <class Work>
[[nodiscard]] double ns_of(Work&& work) {
  const Ticks start = ticks();
  work();
  return to_ns(ticks_after_loads() - start);
}

}  // namespace fanwire::bench
