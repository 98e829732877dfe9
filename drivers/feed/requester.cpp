#include "feed/requester.hpp"

#include <algorithm>
#include <utility>

namespace fanwire::feed {
namespace {

// An answer is one packet, so a long hole is fetched as several stretches at once.
constexpr std::uint64_t stretch = 1024;
constexpr std::size_t stretches_max = 16;
// More holes than this wait their turn, so that a server in trouble is not swamped.
constexpr std::size_t window_max = 32;

}  // namespace

void Requester::restart(bool enabled) noexcept {
  enabled_ = enabled;
  advanced_at_ = Instant::min();
  tail_.reset();
  probe_.reset();
}

void Requester::ask_for_tail() noexcept {
  if (enabled_ && !tail_) tail_ = Hole{.ask_at = Instant::min()};
}

void Requester::on_answer(std::uint64_t end, bool advanced, Instant now, Instant pause) noexcept {
  answered_at_ = now;
  if (advanced && enabled_) advanced_at_ = now;
  const auto rest = std::ranges::lower_bound(holes_.all(), end, {}, &Hole::first);
  if (rest != holes_.all().end() && rest->first == end) rest->ask_at = now + pause;
  if (tail_ && end == holes_.end()) tail_ = Hole{.ask_at = now + pause};
}

/// A hole that waited its turn while the server ignored all of the first one's tries has waited
/// enough. Time alone shows nothing: this thread may have been held up, or the journal full.
void Requester::on_gap() noexcept {
  if (!enabled_ || holes_.empty()) return;
  const Hole first = holes_.all().front();
  if (first.tries < options_.request_tries || answered_at_ > first.tried_since) return;
  for (Hole& hole : holes_.all().subspan(window().size())) {
    if (hole.ask_at != Instant() || hole.seen > first.tried_since) continue;
    hole.tries = options_.request_tries;
    hole.tried_since = first.tried_since;
    hole.ask_at = hole.seen;
  }
}

std::span<Hole> Requester::window() const noexcept {
  return holes_.all().first(std::min(holes_.all().size(), window_max));
}

std::optional<Requester::Request> Requester::take(Instant now) noexcept {
  if (!enabled_) return std::nullopt;
  if (probe_) return std::exchange(probe_, std::nullopt);
  for (Hole& hole : window()) {
    if (due(hole) > now) continue;
    plan_probe(hole, now);
    return ask(hole, now);
  }
  if (tail_ && tail_->ask_at <= now) {
    tail_->first = holes_.end();
    tail_->end = tail_->first + stretch;
    if (tail_->tries < options_.request_tries) return ask(*tail_, now);
    tail_.reset();
  }
  return std::nullopt;
}

Requester::Request Requester::ask(Hole& hole, Instant now) const noexcept {
  if (hole.tries++ == 0) hole.tried_since = now;
  hole.ask_at = now + options_.request_wait;
  return {hole.first, hole.end - hole.first};
}

/// An answer from within a hole splits it in two, each of which is then asked for.
void Requester::plan_probe(Hole& hole, Instant now) noexcept {
  const std::uint64_t size = hole.end - hole.first;
  std::uint64_t first = (hole.first / stretch + 2) * stretch;
  if (hole.tries >= 2 && size > 1) {
    // A server that lacks the hole's start is silent, but may have the rest.
    const bool is_last = hole.tries + 1 == options_.request_tries;
    const std::uint64_t part = is_last ? 0 : size >> std::min(hole.tries - 1, 63U);
    first = hole.end - std::max<std::uint64_t>(part, 1);
  } else if (first >= hole.end || hole.probed > hole.first || !is_advancing(now) ||
             holes_.all().size() >= stretches_max) {
    return;
  } else {
    hole.probed = first;
  }
  probe_ = {first, hole.end - first};
}

Instant Requester::due(const Hole& hole) const noexcept {
  if (hole.tries >= options_.request_tries) return Instant::max();
  return hole.ask_at == Instant() ? hole.seen + options_.reorder_wait : hole.ask_at;
}

Instant Requester::due() const noexcept {
  if (!enabled_) return Instant::max();
  if (probe_) return Instant::min();
  Instant soonest = tail_ ? tail_->ask_at : Instant::max();
  for (const Hole& hole : window()) soonest = std::min(soonest, due(hole));
  return soonest;
}

Instant Requester::gives_up_at() const noexcept {
  if (!enabled_ || holes_.empty()) return Instant::min();
  const Hole& hole = holes_.all().front();
  return hole.tries < options_.request_tries ? Instant::max() : hole.ask_at;
}

}  // namespace fanwire::feed
