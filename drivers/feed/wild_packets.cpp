#include "feed/wild_packets.hpp"

#include "feed/framings.hpp"

namespace fanwire::feed {
namespace {

// A survey refuses captures long before either, which only bound the memory.
constexpr std::size_t sessions_max = 65'536;
constexpr std::size_t wild_max = 65'536;

/// Whether the packet has another message under the mark's number.
bool contradicts(Packet packet, const PacketMark& mark) {
  if (mark.first < packet.first || mark.first >= packet.end()) return false;
  skip_to(packet, mark.first);
  return PacketMark(packet) != mark;
}

}  // namespace

PacketMark::PacketMark(const Packet& packet) noexcept
    : session(packet.session),
      first(packet.first),
      fingerprint(packet.count == 0 ? 0 : feed::fingerprint(first_message(packet))) {}

void WildFinder::take(const Packet& packet, port::Endpoint line, TimeNs time) {
  if (evidence_.size() == sessions_max) return;
  Session& session = sessions_.find(packet);
  Evidence& evidence = evidence_[&session];
  std::list<Suspect>& suspects = evidence.suspects;
  const auto believe = [&](std::uint64_t first, std::uint64_t end) {
    if (session.first != 0 && first > session.next) evidence.lost += first - session.next;
    if (end < session.first) evidence.lost += session.first - end;
    if (session.first == 0 || first < session.first) session.first = first;
    session.next = std::max(session.next, end);
  };
  const doubts::Witness witness{packet, line.address ^ std::uint32_t{line.port} << 16,
                                Instant(time)};
  if (packet.count != 0) session.sample(packet.first, first_message(packet));
  const bool is_news = packet.end() > session.joined_next();
  std::uint64_t proven = session.next;
  bool is_copy = false;
  suspects.remove_if([&](Suspect& suspect) {
    auto& [first, held] = suspect.claim;
    if (held.count != 0 && held.overtaken != 0 && contradicts(packet, suspect.mark)) {
      condemn(session, suspect);
      return true;
    }
    const std::uint64_t shown = doubts::prove(suspect.claim, witness);
    proven = std::max(proven, shown);
    if (is_news && packet.first < first && witness.line == held.line) ++held.overtaken;
    is_copy = is_copy || (packet.first == first && PacketMark(packet) == suspect.mark);
    // One that the feed has only just reached can still be contradicted.
    const bool heartbeat_follows =
        held.count != 0 && packet.count == 0 && packet.first == first + held.count;
    const bool passed = packet.end() > first + held.count || heartbeat_follows ||
                        (held.count == 0 && shown == first);
    if (first > proven || !passed) return false;
    believe(first, first + held.count);
    return true;
  });

  if (packet.first <= std::max(proven, session.next)) {
    believe(packet.first, packet.end());
    session.note_sent(packet);
  } else if (!is_copy) {
    const Held held{.count = packet.count,
                    .arrived = witness.now,
                    .line = static_cast<std::uint32_t>(witness.line)};
    suspects.push_back({{packet.first, held}, PacketMark(packet)});
    // So many that stand alone are a sparse capture, and no accident.
    if (suspects.size() > doubts::count_max) {
      if (suspects.front().claim.second.overtaken != 0 &&
          !doubts::is_plausible(suspects.front().claim, session.joined_next())) {
        condemn(session, suspects.front());
      }
      suspects.pop_front();
    }
  }
}

void WildFinder::condemn(const Session& session, const Suspect& suspect) {
  // A session with no message is other traffic that happens to look like heartbeats.
  if (wild_.size() == wild_max || session.sample_number == 0) return;
  wild_.try_emplace(suspect.mark,
                    WildPacket{doubts::describe_wild(session.name, suspect.mark.first),
                               suspect.claim.second.overtaken == 0});
}

WildPackets WildFinder::conclude() && {
  for (const auto& [session, evidence] : evidence_) {
    for (const Suspect& suspect : evidence.suspects) {
      // A capture that has lost so much already may well end just after another such loss.
      if (suspect.mark.first > session->next + evidence.lost &&
          !doubts::is_plausible(suspect.claim, session->joined_next())) {
        condemn(*session, suspect);
      }
    }
  }
  return std::move(wild_);
}

}  // namespace fanwire::feed
