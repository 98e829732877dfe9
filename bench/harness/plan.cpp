#include "harness/plan.hpp"

#include <algorithm>

#include "harness/settings.hpp"

namespace fanwire::bench {

Plan latency_plan(Audience audience, std::size_t payload_bytes) {
  return {audience, payload_bytes, whole_bursts(16'000), 10'000};
}

Plan wake_plan(std::size_t payload_bytes) {
  return {.payload_bytes = payload_bytes,
          .messages = whole_bursts(512),
          .period_ns = wake_period_ns,
          .parked = true};
}

Plan rate_plan(Audience audience, std::size_t payload_bytes, std::uint32_t steps) {
  constexpr std::size_t round_bytes_max = std::size_t{256} << 20;
  constexpr std::size_t round_steps_max = std::size_t{64} << 20;
  Plan plan{audience, payload_bytes};
  plan.messages =
      whole_bursts(std::min(round_bytes_max / plan.record_bytes(), round_steps_max / steps));
  return plan;
}

std::uint32_t whole_bursts(std::uint64_t messages) {
  return (scaled(messages) + burst_messages - 1) / burst_messages * burst_messages;
}

}  // namespace fanwire::bench
