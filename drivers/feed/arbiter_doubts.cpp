// How the arbiter acts on what doubts.hpp concludes.
#include <fmt/core.h>

#include "feed/arbiter.hpp"

namespace fanwire::feed {

/// Sets a line's packet, which is not behind the stream, against those that are in doubt.
void Arbiter::weigh(Lane& lane, const Packet& packet, std::size_t line) {
  if (options_.trust_sessions) {
    lane.proven = std::max(lane.proven, packet.end());
    return;
  }
  lane.proven = std::max(lane.proven, lane.session->next);
  const doubts::Witness witness = {packet, line, now_};
  std::size_t count = 0;
  auto oldest = lane.held.end();
  for (auto claim = lane.held.after(lane.proven); claim != lane.held.end();) {
    // One that is lower than the feed has been may be the wild one itself.
    if (packet.end() >= lane.proven && doubts::refute(*claim, witness, options_.reorder_wait)) {
      claim = disbelieve(lane, claim);
      continue;
    }
    lane.proven = std::max(lane.proven, doubts::prove(*claim, witness));
    if (claim->first > lane.proven &&
        (count++ == 0 || claim->second.arrived < oldest->second.arrived)) {
      oldest = claim;
    }
    ++claim;
  }
  if (count >= doubts::count_max && oldest->first > lane.proven) disbelieve(lane, oldest);
}

/// Drops a packet that is in doubt, with the holes that it made. Returns the one after it.
HeldPackets::Iterator Arbiter::disbelieve(Lane& lane, HeldPackets::Iterator claim) {
  Session& session = *lane.session;
  report_wild(session, claim->first);
  if (session.end == claim->first) session.end = 0;
  const auto later = lane.held.erase(claim);
  if (&lane != &current_) return later;

  std::uint64_t end = session.next;
  if (later != lane.held.begin()) {
    const auto& [first, held] = *std::prev(later);
    end = std::max(end, first + held.count);
  }
  for (const auto& line : lines_)
    line->disbelieve(end == session.next ? session.joined_next() : end);
  holes_.cut(end);
  find_holes_from(later);
  return later;
}

void Arbiter::report_wild(const Session& session, std::uint64_t number) {
  tally_.wild.add();
  tally_.losses.write([&] {
    return fmt::format("{}; the next is {}", doubts::describe_wild(session.name, number),
                       session.next);
  });
}

bool Arbiter::is_in_doubt(std::uint64_t first) const noexcept { return first > current_.proven; }

void Arbiter::find_holes_from(HeldPackets::Iterator held) {
  for (; held != current_.held.end(); ++held) {
    holes_.take(held->first, held->first + held->second.count, held->second.arrived);
  }
}

}  // namespace fanwire::feed
