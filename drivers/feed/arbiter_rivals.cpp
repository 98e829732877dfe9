// How the arbiter tells a new session from a stray.
#include <fmt/core.h>

#include "feed/arbiter.hpp"

namespace fanwire::feed {
namespace {

constexpr std::size_t rivals_max = 16;

}  // namespace

/// One packet with a low number looks like a restart of IEX-TP, until the old numbers go on.
void Arbiter::refute_restart(const Packet& packet) {
  const auto rival = std::ranges::find_if(rivals_, [&](const Lane& each) {
    const Session& run = *each.session;
    return run.since != 0 && run.id == packet.session && packet.send_time >= run.since &&
           !run.journalled && !each.borne_out && packet.first > each.opening_end;
  });
  if (rival == rivals_.end()) return;
  const Session* const old = sessions_.run_before(*rival->session);
  if (old == nullptr || packet.end() < std::max(old->next, old->sent_end)) return;
  report_wild(*old, rival->opening_first);
  discard(rival);
}

void Arbiter::place_rival(Session& session, const Packet& packet, Arrival arrival) {
  const bool only_beats = packet.end() == session.next;
  if (only_beats && (options_.trust_sessions || session.journalled)) return;
  if (session.left && session.journalled && options_.trust_sessions) {
    // Going back to it would forget the current session's locates.
    report_late(session, packet.first, packet.end(), packet.count, arrival.time);
    return;
  }
  auto rival = std::ranges::find(rivals_, &session, &Lane::session);
  if (rival == rivals_.end()) {
    if (rivals_.size() >= rivals_max && !options_.trust_sessions) {
      status_ == Status::ok ? judge_first_rival(false) : drop_first_rival();
    }
    rival = rivals_.insert(rivals_.end(), {.session = &session,
                                           .held = HeldPackets(pool_),
                                           .since = now_,
                                           .heard_before = heard_,
                                           .opening_first = packet.first,
                                           .opening_end = packet.end()});
  }
  if (packet.first != rival->opening_first || packet.end() != rival->opening_end) {
    rival->borne_out = true;
  }
  ++rival->packets;
  rival->messages += packet.count;
  weigh(*rival, packet, arrival.line);
  if (!only_beats && hold(*rival, packet, arrival)) lines_[arrival.line]->count_wins(1);
}

/// Whether there is no doubt that the rival comes next.
bool Arbiter::is_successor(const Lane& rival) const {
  const Session& old = *current_.session;
  const Session& other = *rival.session;
  if (other.id == old.id) return other.since > old.since && rival.borne_out;
  return old.has_ended() && !other.journalled && other.id.may_follow(old.id) &&
         (rival.borne_out || rival.opening_first == 1);
}

Instant Arbiter::deadline_of(const Lane& rival) const {
  if (rival.chosen) return requester_.has_hope(now_) ? Instant::max() : Instant::min();
  const bool is_brief = !options_.trust_sessions && is_successor(rival);
  return rival.since + (is_brief ? options_.reorder_wait : options_.session_wait);
}

/// Whether the rival has said enough to be taken for the feed, if the current session is silent.
bool Arbiter::is_convincing(const Lane& rival) const {
  const bool is_other_feed = heard_ != 0 && !rival.session->id.may_follow(current_.session->id);
  if (rival.session->journalled || is_other_feed) return rival.packets >= 3;
  // One packet from the middle of a session may be a stray from before the journal began.
  if (rival.session->first == 0 && !rival.borne_out) return rival.packets >= 3;
  return rival.messages != 0 || rival.packets >= 2;
}

/// Makes the rival current, or drops it. If it `may_wait`, it does so once if the evidence is
/// mixed, as what the current session said may have been its last stragglers; and for that one's
/// requests.
void Arbiter::judge_first_rival(bool may_wait) {
  Lane& rival = rivals_.front();
  if (!options_.trust_sessions && !is_successor(rival)) {
    const std::uint64_t heard = heard_ - rival.heard_before;
    if (!is_convincing(rival) || heard >= rival.packets || (heard != 0 && rival.extended)) {
      drop_first_rival();
      return;
    }
    if (heard != 0 && may_wait) {
      rival.since = now_;
      rival.heard_before = heard_;
      rival.extended = true;
      rival.chosen = false;
      return;
    }
  }
  if (may_wait && !rival.chosen && !sessions_.has_restarted(*current_.session)) {
    rival.chosen = true;
    if (!current_.session->has_ended() && current_.session->journalled) requester_.ask_for_tail();
    return;
  }
  take_over();
}

void Arbiter::take_over() {
  Lane& rival = rivals_.front();
  Session& old = *current_.session;
  release(GiveUp::all);
  if (status_ != Status::ok || !succeeded(writer_.save(old)) ||
      !succeeded(writer_.note_end(old, options_.on_session_end))) {
    return;
  }
  old.left = true;
  old.gaps.shrink_to(Session::noted_gaps_max);
  old.gaps.free_room();
  for (const auto& line : lines_) line->leave_session(old.next);
  if (!options_.trust_sessions) {
    tally_.noise.write([&] {
      return fmt::format("{} takes over from {}{}", rival.session->name, old.name,
                         old.has_ended() ? "" : ", whose end was not seen");
    });
    // A line was being watched, so whatever the new session sent earlier is lost.
    if (rival.session->first == 0) rival.session->first = 1;
    if (!old.journalled) sessions_.forget(old);
  }
  current_ = std::move(rival);
  rivals_.pop_front();
  enter_session();
  tell_start();
  release(GiveUp::none);
}

void Arbiter::drop_first_rival() {
  Lane& rival = rivals_.front();
  const Session& session = *rival.session;
  tally_.strays.add(rival.packets);
  if (session.journalled) tally_.late.add(rival.messages);
  (session.journalled ? tally_.losses : tally_.noise).write([&] {
    return fmt::format("{}: dropped {} packets with {} messages, as the feed is in {}",
                       session.name, rival.packets, rival.messages, current_.session->name);
  });
  discard(rivals_.begin());
}

void Arbiter::discard(std::list<Lane>::iterator rival) {
  while (!rival->held.empty()) rival->held.erase(rival->held.begin());
  if (!rival->session->journalled) sessions_.forget(*rival->session);
  rivals_.erase(rival);
}

}  // namespace fanwire::feed
