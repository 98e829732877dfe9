#include <fmt/core.h>

#include <algorithm>

#include "relay/relay_impl.hpp"

namespace fanwire::relay {

bool Relay::Impl::fits(const link::Welcome& welcome) const {
  const Replica* const replica = keeper_.replica();
  return replica != nullptr && replica->compare(original_of(welcome)).kind == Kinship::Kind::same;
}

void Relay::Impl::reconcile(Connection& connection, const link::Welcome& welcome, Instant now) {
  Original original = original_of(welcome);
  const Replica* const replica = keeper_.replica();
  if (replica == nullptr) {
    // One that failed to open again resumes, as any that exists.
    if (!keeper_.has_opened()) original.first_seq = first_sequence(welcome.range);
    // Only a stream that has come so far can say which source is in force there.
    if (original.first_seq > welcome.range.last_seq + 1) {
      return move_on(connection, fmt::format("it has yet to reach sequence {}", original.first_seq),
                     now);
    }
    return reopen(std::move(original), now);
  }
  const Kinship::Kind kind = replica->compare(original).kind;
  if (kind == Kinship::Kind::forked) {
    ++figures_.forks;
    reporter_.tell(fmt::format("the origin has begun epoch {:016x} at sequence {}",
                               original.epochs.back().id, original.epochs.back().first_seq));
    return reopen(std::move(original), now);
  }
  unrelated_ = kind == Kinship::Kind::unrelated;
  fail(connection,
       unrelated_ ? "its stream is another one, or was deleted and created again; " + way_out()
                  : "it has yet to hear of the origin's last epoch",
       now);
}

bool Relay::Impl::has_gone_back(const Connection& connection) const {
  const link::Welcome& welcome = *connection.heard.welcome;
  return welcome.path.size() == 1 && welcome.range.last_seq + 1 < connection.first;
}

std::string Relay::Impl::way_out() const {
  return fmt::format("this copy stays as it is. To follow that one, stop the relay and remove {}",
                     (engine.dir() / options_.stream).string());
}

Sequence Relay::Impl::first_sequence(const Range& range) const {
  const Position& from = options_.from;
  const Sequence first = from.kind == Position::Kind::now        ? range.last_seq + 1
                         : from.kind == Position::Kind::earliest ? range.first_seq
                                                                 : from.value;
  return std::max<Sequence>(first, 1);
}

// A leap cannot be undone, so every upstream is asked first, and the last just now, so that the
// notes in its welcome are fresh.
void Relay::Impl::face_hole(Connection& connection, Gap hole, Instant now) {
  has_moved_on();
  lacking_since_ = std::min(lacking_since_, now);
  const bool said_before = route_.note_lack(connection.receiver.peer());
  const bool asked_all = route_.all_lack() || is_out_of_patience(now, &connection);
  if (!asked_all) return let_others_answer(connection, describe(hole), now);
  if (!said_before) return fail(connection, describe(hole), now);
  Original original = original_of(*connection.heard.welcome);
  original.first_seq = hole.first + hole.count;
  original.leap_cause = hole.cause;
  figures_.leapt += hole.count;
  reporter_.tell(
      fmt::format("no upstream has what comes next, so subscribers get a gap: {}", describe(hole)));
  reopen(std::move(original), now);
}

void Relay::Impl::redirect(Connection& connection, const link::End& end, Instant now) {
  ++figures_.redirects;
  const bool leads_on =
      !std::ranges::all_of(end.addresses, [&](auto to) { return route_.has(to); });
  lacking_since_ = leads_on ? now : std::min(lacking_since_, now);
  fetching_history_ = true;
  route_.note_lack(connection.receiver.peer());
  let_others_answer(connection, end.reason, now);
  route_.detour(end.addresses);
}

// As if it failed later, or it would answer before a distant host each time.
void Relay::Impl::let_others_answer(Connection& connection, std::string_view why, Instant now) {
  const port::Endpoint peer = connection.receiver.peer();
  move_on(connection, why, now);
  route_.fail(peer, now + redirect_patience / 3);
}

bool Relay::Impl::is_out_of_patience(Instant now, const Connection* apart_from) const {
  return now - redirect_patience >= lacking_since_ &&
         std::ranges::none_of(connections_, [&](const Connection& other) {
           return &other != apart_from && other.receiver.answered();
         });
}

bool Relay::Impl::has_moved_on() noexcept {
  if (std::exchange(messages_watched_, figures_.messages) == figures_.messages) return false;
  forget_lack();
  return true;
}

void Relay::Impl::forget_lack() noexcept {
  lacking_since_ = link::never;
  route_.forget_lack();
}

void Relay::Impl::reopen(Original original, Instant now) {
  drop_all(now);
  forget_lack();
  reporter_.attach(nullptr);  // First, as its watchdog holds a counter of the stream.
  keeper_.reopen(std::move(original));
}

void Relay::Impl::conclude_opening(Instant now) {
  while (!report()) std::this_thread::yield();  // As at the start: closing made the gateway forget.
  const std::string failure = keeper_.conclude();
  attach_replica();
  pause_until_ = report_at_ = now;
  if (!failure.empty()) stall(failure, 2s, now);
}

// What the journal did not take is fetched again.
void Relay::Impl::stall(std::string_view why, Duration pause, Instant now) {
  drop_all(now);
  stalled_ = true;
  forget_lack();
  pause_until_ = now + pause;
  reporter_.complain(fmt::format("the relay waits: {}", why));
}

}  // namespace fanwire::relay
