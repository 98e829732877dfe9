#include "remote/search.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "link/refusals.hpp"
#include "port/resolve.hpp"

namespace fanwire::remote {
namespace {

using namespace std::chrono_literals;
using Cause = link::End::Cause;

/// An address that has not answered by then is joined by the next.
constexpr Duration stagger = 50ms;
constexpr Duration delay_min = 10ms;
constexpr Duration delay_max = 250ms;
/// With a peer in hand there is no hurry.
constexpr Duration leisurely_delay_max = 2s;
constexpr Duration memory = 10s;
/// Redirects cannot make a round longer than this.
constexpr std::size_t suggested_round_max = 256;
/// A handshake, a request and its answer, each lost once.
constexpr int round_trips_max = 6;

bool is_lasting(Cause cause) {
  return cause == Cause::unknown_stream || cause == Cause::refused || cause == Cause::loop ||
         cause >= Cause::other_version;
}

Duration doubled(Duration delay, Duration most) { return std::clamp(2 * delay, delay_min, most); }

}  // namespace

void Search::begin(std::optional<port::Endpoint> in_use) {
  const Instant now = board_.now();
  in_use_ = in_use;
  if (!active()) {
    if (now - began_at_ > memory / 2) start_delay_ = {};
    next_at_ = now + std::min(start_delay_, in_use ? leisurely_delay_max : delay_max);
    start_delay_ = doubled(start_delay_, leisurely_delay_max);
    began_at_ = attempted_at_ = now;
  } else {
    next_at_ = std::min(next_at_, now + delay_min);
  }
  round_delay_ = {};
  begin_round();
}

void Search::cancel() noexcept {
  attempts_.clear();
  untried_.clear();
  ends_.clear();
  lost_.reset();
  suggested_.clear();
  next_at_ = never;
}

void Search::begin_round() {
  const Settings& settings = board_.settings();
  round_ = settings.addresses;
  find_failure_.clear();
  try {
    if (settings.find) {
      for (const std::string& text : settings.find(stream_)) round_.push_back(port::resolve(text));
    }
  } catch (const std::exception& error) {
    find_failure_ = error.what();
  }
  std::erase_if(failed_at_,
                [&](const auto& entry) { return entry.second + memory < board_.now(); });
  std::ranges::stable_sort(round_, {}, [&](port::Endpoint peer) {
    const auto failed = failed_at_.find(peer);
    return failed == failed_at_.end() ? Instant::min() : failed->second;
  });
  if (in_use_) std::erase(round_, *in_use_);
  untried_.assign(round_.begin(), round_.end());
  between_rounds_ = false;
}

void Search::suggest(std::span<const port::Endpoint> addresses) {
  if (board_.settings().options.stay) return;
  for (auto peer = addresses.rbegin(); peer != addresses.rend(); ++peer) {
    const bool is_known = std::ranges::count(round_, *peer) != 0;
    // One that this round has tried is not tried again, or two could send it to and fro.
    if (is_known ? std::erase(untried_, *peer) == 0 : round_.size() >= suggested_round_max)
      continue;
    if (*peer == in_use_) continue;
    if (!is_known) round_.push_back(*peer);
    suggested_.insert(*peer);
    untried_.push_front(*peer);
    if (std::exchange(between_rounds_, false)) next_at_ = board_.now();
  }
}

void Search::note_end(port::Endpoint peer, link::End end) {
  const std::string address = port::to_string(peer);
  if (end.reason.find(address) == std::string::npos) {
    end.reason = fmt::format("{}: {}", address, end.reason);
  }
  if (end.cause != Cause::history && end.cause != Cause::behind && end.cause != Cause::forgotten)
    demote(peer);
  suggest(end.addresses);
  ends_[peer] = std::move(end);
  if (lost_ == peer) lost_.reset();
}

void Search::note_loss(port::Endpoint peer, link::End end) {
  note_end(peer, std::move(end));
  lost_ = peer;
}

const Connection* Search::attempt_at(port::Endpoint peer) const noexcept {
  for (const auto& attempt : attempts_) {
    if (attempt && attempt->receiver.peer() == peer) return attempt.get();
  }
  return nullptr;
}

bool Search::has_answer() const noexcept {
  return std::ranges::any_of(attempts_, [&](const auto& attempt) {
    return attempt && attempt->receiver.answered() && !has_ended(attempt->receiver.peer());
  });
}

bool Search::has_news() const noexcept {
  return std::ranges::any_of(
      attempts_, [](const auto& attempt) { return attempt && attempt->receiver.ready(); });
}

Instant Search::promised_until() const noexcept {
  Instant until = Instant::min();
  for (const auto& attempt : attempts_) {
    if (!attempt || !attempt->receiver.answered()) continue;
    until = std::max(until, attempt->started + board_.settings().options.failover +
                                round_trips_max * attempt->receiver.round_trip());
  }
  return until;
}

void Search::advance() {
  const Instant now = board_.now();
  if (std::erase(attempts_, nullptr) != 0 && active() && !between_rounds_) next_at_ = now;
  if (now < next_at_) return;
  if (promising()) {
    next_at_ = promised_until();
    return;
  }
  if (between_rounds_) begin_round();
  while (!untried_.empty()) {
    const port::Endpoint peer = untried_.front();
    untried_.pop_front();
    attempt(peer);
    if (next_at_ > now) return;
  }
  between_rounds_ = true;
  round_delay_ = doubled(round_delay_, in_use_ ? leisurely_delay_max : delay_max);
  next_at_ = now + round_delay_;
}

void Search::attempt(port::Endpoint peer) {
  if (attempt_at(peer) != nullptr) return;
  Cause cause = Cause::unreachable;
  try {
    board_.keep_route(peer);
    cause = Cause::refused;
    attempts_.push_back(std::make_unique<Connection>(party_, peer, make_ask_()));
    if (!ends_.contains(peer)) attempted_at_ = board_.now();
    next_at_ = board_.now() + stagger;
  } catch (const Error& error) {
    note_end(peer, {cause, error.what()});
  }
}

// Its owner's deadlines for the others are not worth a timer each.
Instant Search::due() const noexcept {
  return active() ? std::min(next_at_, board_.now() + stagger) : never;
}

bool Search::knows_other_than(port::Endpoint peer) const {
  return std::ranges::any_of(round_, [&](port::Endpoint other) { return other != peer; });
}

const link::End* Search::verdict(bool (*is_final)(Cause)) const {
  const auto found =
      std::ranges::find_if(ends_, [&](const auto& entry) { return is_final(entry.second.cause); });
  if (found == ends_.end()) return nullptr;
  const bool is_early = board_.now() < attempted_at_ + board_.settings().options.failover;
  const bool others_may = std::ranges::any_of(round_, [&](port::Endpoint peer) {
    if (lost_ == peer) return true;
    const Connection* const attempt = attempt_at(peer);
    return !ends_.contains(peer) &&
           (attempt == nullptr || attempt->receiver.answered() || is_early);
  });
  return others_may ? nullptr : &found->second;
}

bool Search::all_ended(const std::function<bool(Cause)>& test) const {
  return !round_.empty() && std::ranges::all_of(round_, [&](port::Endpoint peer) {
    const auto end = ends_.find(peer);
    return end != ends_.end() && test(end->second.cause);
  });
}

bool Search::exhausted() const {
  const Settings& settings = board_.settings();
  // A function may name a relay that is about to have the stream.
  const auto is_hopeless = [&](Cause cause) {
    return cause == Cause::unreachable ||
           (is_lasting(cause) && !(settings.find && cause == Cause::unknown_stream));
  };
  if (all_ended(is_hopeless)) return true;
  // A large request or answer takes its time on a slow path, and so does a chain of redirects.
  constexpr int timeouts_max = 20;
  const Duration timeout = settings.options.timeout + stagger;
  if (board_.now() - began_at_ > timeouts_max * timeout) return true;
  return !has_answer() && board_.now() - attempted_at_ > timeout;
}

std::string Search::reasons() const {
  std::map<port::Endpoint, std::string> reasons;
  for (const port::Endpoint peer : round_) {
    const Connection* const attempt = attempt_at(peer);
    reasons[peer] = port::to_string(peer) + (attempt != nullptr && attempt->receiver.answered()
                                                 ? " answers, but has not served the request"
                                                 : " is unreachable: it does not answer");
  }
  for (const auto& [peer, end] : ends_) reasons[peer] = end.reason;
  std::string text = find_failure_;
  std::size_t reasons_left = 8;
  for (const auto& [peer, reason] : reasons) {
    if (reasons_left-- == 0) break;
    text.append(text.empty() ? "" : "; ").append(reason);
  }
  return text.empty() ? fmt::format("no address is known for '{}'", stream_) : text;
}

std::vector<Cause> Search::lasting_causes() const {
  std::vector<Cause> causes;
  for (const auto& [peer, end] : ends_) {
    if (is_lasting(end.cause)) causes.push_back(end.cause);
  }
  return causes;
}

void throw_for(Cause cause, const std::string& reason) {
  if (const auto refused = refusal_of(cause)) throw BookmarkRefused(*refused, reason);
  if (cause == Cause::backwards) throw BackwardsRange(reason);
  throw Error(reason);
}

}  // namespace fanwire::remote
