// When a line leaves its peer, tells its subscriber of trouble, or gives up.
#include <fmt/core.h>

#include <algorithm>

#include "remote/line.hpp"

namespace fanwire::remote {
namespace {

using namespace std::chrono_literals;
using Cause = link::End::Cause;

/// Trouble that is over sooner, as with a move to another address, is no news to the subscriber.
constexpr Duration untold_trouble = 700ms;

bool is_other_history(Cause cause) {
  return cause == Cause::other_stream || cause == Cause::forked;
}

bool is_bad_request(Cause cause) {
  return is_other_history(cause) || cause == Cause::refused || cause == Cause::backwards;
}

}  // namespace

Instant Line::doubt_at() const noexcept {
  const link::Receiver& receiver = peer_->receiver;
  if (receiver.standing().cut_off) return Instant::min();
  return receiver.of_use_until() + board().settings().options.failover;
}

bool Line::peer_may_hold(Sequence sequence) const noexcept {
  if (!peer_ || sequence == 0) return false;
  const link::Receiver& receiver = peer_->receiver;
  return board().now() < receiver.of_use_until() + board().settings().options.failover &&
         receiver.last_seq() >= sequence;
}

std::string Line::complaint() const {
  const link::Receiver& receiver = peer_->receiver;
  const Instant now = board().now();
  const Duration failover = board().settings().options.failover;
  const bool is_cut_off = receiver.standing().cut_off && now < receiver.of_use_until() + failover;
  return fmt::format(
      "{} {}", address(),
      is_cut_off ? "is a relay that has lost its own upstream" : receiver.complaint(now, failover));
}

bool Line::wants_to_move() const noexcept {
  return peer_->receiver.standing().leave || (returns_left_ != 0 && narrator_.live());
}

Instant Line::due() const {
  if (paused_ || narrator_.ended() || failure_) return never;
  const Instant now = board().now();
  const bool is_held = moving_ && search_.has_attempts();
  if (!inbox_.empty() || search_.has_news() || (peer_ && !is_held && peer_->receiver.ready())) {
    return now;
  }
  if (search_.active() || !peer_) return search_.due();
  return std::min(doubt_at(), wants_to_move() ? next_move_at_ : never);
}

void Line::watch_peer(Instant now) {
  const link::Receiver& receiver = peer_->receiver;
  // What it has already sent is worth having, whatever has become of it.
  if (now >= doubt_at() && !(receiver.ready() && !moving_) && !inbox_.has_news()) [[unlikely]] {
    troubled_since_ = std::min(troubled_since_, now);
    was_cut_off_ = receiver.standing().cut_off;
    if (search_.active() && !std::exchange(moving_, false)) return;
    left_because_ = complaint();
    search_.demote(receiver.peer());
    return search_.begin(receiver.peer());
  }
  if (troubled_since_ != never && now < doubt_at() && receiver.counters().heartbeats != 0)
      [[unlikely]] {
    troubled_since_ = never;
    was_cut_off_ = false;
    if (!moving_) search_.cancel();
    narrator_.tell_back();
  }
  if (moving_ && now >= move_ends_at_ && !search_.promising()) [[unlikely]] {
    moving_ = false;
    search_.cancel();
  }
  if (wants_to_move() && !search_.active() && now >= next_move_at_) [[unlikely]] {
    start_move(now);
  }
}

void Line::start_move(Instant now) {
  const link::Receiver& receiver = peer_->receiver;
  const bool is_asked = receiver.standing().leave;
  if (!is_asked) --returns_left_;
  left_because_ = is_asked ? address() + " asked it to move" : "the history is delivered";
  // A try that fails holds the messages up, so tries get rarer.
  move_delay_ = std::clamp<Duration>(2 * move_delay_, 500ms, 30s);
  next_move_at_ = now + move_delay_;
  move_ends_at_ = now + board().settings().options.failover + 2 * receiver.round_trip();
  moving_ = true;
  search_.begin(receiver.peer());
  search_.suggest(receiver.standing().addresses);
  search_.hurry();
}

void Line::on_end(port::Endpoint peer, link::End end, Instant now) {
  if (narrator_.ended()) return;
  const Cause cause = end.cause;
  // Each new connection there would seem to work, until its first full datagram.
  constexpr Duration proof_of_soundness = 10s;
  if (now - adopted_at_ > proof_of_soundness) unsound_.clear();
  if ((cause == Cause::large_datagrams || cause == Cause::violation) &&
      !unsound_.insert(peer).second) {
    return fail(std::move(end));
  }
  troubled_since_ = std::min(troubled_since_, now);
  moving_ = was_cut_off_ = false;
  if (cause == Cause::history) redirected_at_ = std::min(redirected_at_, now);
  note_redirect(end);
  left_because_ = end.reason;
  if (cause != Cause::history && cause != Cause::forgotten) search_.demote(peer);
  search_.begin();
  search_.note_loss(peer, std::move(end));
  // A peer forgets a subscriber that does not poll for long, and then nothing was ever wrong.
  if (cause == Cause::unavailable && !search_.knows_other_than(peer) && !narrator_.lost()) {
    narrator_.tell_lost(search_.reasons());
  }
}

void Line::judge(Instant now) {
  if (moving_) return;
  const bool is_overdue = troubled_since_ != never && now - troubled_since_ > untold_trouble;
  if (const link::End* const verdict =
          search_.verdict(narrator_.begun() ? is_other_history : is_bad_request);
      verdict != nullptr && (!peer_ || is_overdue)) {
    return fail(*verdict);
  }
  if (awaited_ && !narrator_.begun()) {
    if (!search_.exhausted()) return;
    const bool is_behind = search_.all_ended([](Cause cause) { return cause == Cause::behind; });
    return fail({is_behind ? Cause::behind : Cause::unavailable, search_.reasons()});
  }
  if (!peer_ && search_.all_ended([](Cause cause) { return cause == Cause::large_datagrams; })) {
    return fail({Cause::large_datagrams, search_.reasons()});
  }
  if (!is_overdue) return;
  bool is_news =
      !narrator_.lost() && (!search_.promising() || now - troubled_since_ > 4 * untold_trouble);
  for (const Cause cause : search_.lasting_causes()) {
    if (std::ranges::count(causes_told_, cause) != 0) continue;
    causes_told_.push_back(cause);
    is_news = true;
  }
  if (!is_news) return;
  const bool has_others = peer_ && search_.knows_other_than(peer_->receiver.peer());
  narrator_.tell_lost(!peer_       ? search_.reasons()
                      : has_others ? complaint() + "; " + search_.reasons()
                                   : complaint());
}

}  // namespace fanwire::remote
