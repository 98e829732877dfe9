#include "feed/doubts.hpp"

namespace fanwire::feed::doubts {
namespace {

using namespace std::chrono_literals;

/// Numbers further apart than this have nothing to do with each other.
constexpr std::uint64_t plausible_jump = 4096;
/// Longer than the second between heartbeats, so a feed that is alive has had its say.
constexpr Instant evidence_wait = 1500ms;
/// A heartbeat that comes again after this long is another, and no copy.
constexpr Instant repeat_wait = 100ms;
/// How many of its own line's packets one can overtake.
constexpr std::uint32_t overtaken_max = 64;
/// The same, when the feed then says no more.
constexpr std::uint32_t overtaken_at_end_max = 2;

std::uint64_t distance(std::uint64_t from, std::uint64_t to) { return to > from ? to - from : 0; }

bool is_too_far(const Claim& claim, std::uint64_t next) {
  return next != 0 && distance(next, claim.first) > plausible_jump;
}

}  // namespace

std::uint64_t prove(Claim& claim, const Witness& witness) noexcept {
  auto& [first, held] = claim;
  const Packet& packet = witness.packet;
  if (packet.first != first || packet.count != held.count) {
    const bool is_near = distance(first + held.count, packet.first) <= plausible_jump &&
                         distance(packet.end(), first) <= plausible_jump;
    return is_near ? std::min(first, packet.first) : 0;
  }
  // A copy proves nothing, as every line carries what the source got wrong.
  if (held.count != 0) return 0;
  if (witness.line == held.line) ++held.repeats;
  return held.repeats >= 2 || witness.now - held.arrived >= repeat_wait ? first : 0;
}

bool refute(Claim& claim, const Witness& witness, Instant reorder_wait) noexcept {
  auto& [first, held] = claim;
  if (witness.packet.end() >= first) return false;
  const Instant age = witness.now - held.arrived;
  if (witness.line != held.line) return age > std::max(evidence_wait, reorder_wait);
  return ++held.overtaken > overtaken_max || age > reorder_wait ||
         is_too_far(claim, witness.packet.end());
}

Instant deadline(const Claim& claim, std::uint64_t next) noexcept {
  return is_too_far(claim, next) ? Instant::max() : claim.second.arrived + evidence_wait;
}

bool is_plausible(const Claim& claim, std::uint64_t next) noexcept {
  return !is_too_far(claim, next) && claim.second.overtaken <= overtaken_at_end_max;
}

std::string describe_wild(const std::string& session, std::uint64_t number) {
  return session + ": dropped a packet numbered " + std::to_string(number) +
         ", which nothing bears out";
}

}  // namespace fanwire::feed::doubts
