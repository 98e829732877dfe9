// Whether to believe a packet's number, when it is ahead and no other packet bears it out. A gap
// cannot be taken back, so one wild number would otherwise cost every message up to it.
#pragma once

#include "feed/held_packets.hpp"
#include "feed/holes.hpp"

namespace fanwire::feed::doubts {

/// The most packets of a session that are in doubt at once.
inline constexpr std::size_t count_max = 16;

/// A held packet that is in doubt.
using Claim = HeldPackets::Map::value_type;

struct Witness {
  const Packet& packet;  ///< Not behind the stream.
  std::size_t line;
  Instant now;
};

/// The number up to which the two together prove the session to have got, or else 0.
[[nodiscard]] std::uint64_t prove(Claim& claim, const Witness& witness) noexcept;

/// Whether the feed has carried on below the claim for longer than disorder would explain.
[[nodiscard]] bool refute(Claim& claim, const Witness& witness, Instant reorder_wait) noexcept;

/// When to decide without more evidence, for a stream that is at `next`, or 0 if it has yet to
/// join the session. That is never if the claim is too far ahead.
[[nodiscard]] Instant deadline(const Claim& claim, std::uint64_t next) noexcept;

/// That decision.
[[nodiscard]] bool is_plausible(const Claim& claim, std::uint64_t next) noexcept;

/// As in "mold/000010059B: dropped a packet numbered 7000, which nothing bears out".
[[nodiscard]] std::string describe_wild(const std::string& session, std::uint64_t number);

}  // namespace fanwire::feed::doubts
