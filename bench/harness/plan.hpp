// What a delivery round asks of a system.
#pragma once

#include "harness/workload.hpp"

namespace fanwire::bench {

/// What lies between the two sides of a round that crosses a network.
struct Path {
  bool xdp = false;    ///< DPDK's AF_XDP driver, and not kernel sockets.
  bool lossy = false;  ///< One packet in a hundred is dropped, each way.
  bool split = false;  ///< Datagrams cross one by one, as on a wire, and never as a merged buffer.
  bool encrypted = false;
};

struct Plan {
  Audience audience = {};
  std::size_t payload_bytes = small_payload_bytes;
  std::uint32_t messages = 0;
  std::uint32_t period_ns = 0;  ///< 0 for a rate round, which sends bursts as fast as it can.
  bool parked = false;          ///< The subscriber sleeps between messages.
  bool sustained = false;       ///< No space is prepared, and retention runs.
  bool synced = false;          ///< A message is on the disk before it is delivered.
  Path path = {};

  [[nodiscard]] bool timed() const noexcept { return period_ns != 0; }
  /// What one message takes in fanwire's journal.
  [[nodiscard]] std::size_t record_bytes() const noexcept { return payload_bytes + 24; }
};

/// 100,000 messages a second.
[[nodiscard]] Plan latency_plan(Audience audience, std::size_t payload_bytes);

/// Long enough for a subscriber that spins at first to fall asleep.
inline constexpr std::uint32_t wake_period_ns = 500'000;

/// A subscriber that sleeps between messages.
[[nodiscard]] Plan wake_plan(std::size_t payload_bytes);

/// `steps` is a system's work for one message, in units of about a handler call. It only sets the
/// round's length, so that slow systems finish in a fraction of a second too.
[[nodiscard]] Plan rate_plan(Audience audience, std::size_t payload_bytes, std::uint32_t steps);

/// `scaled(messages)`, rounded up to whole bursts.
[[nodiscard]] std::uint32_t whole_bursts(std::uint64_t messages);

}  // namespace fanwire::bench
