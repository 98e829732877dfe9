#include "gateway/peer.hpp"

#include <fmt/core.h>

#include "gateway/requests.hpp"

namespace fanwire::gateway {

using Cause = link::End::Cause;
using link::Instant;

Peer::Peer(const link::Admission& admission, const link::SenderOptions& options,
           std::uint32_t asked, Instant now, link::Outbox& out)
    : address(admission.peer),
      admitted_at(now),
      sender_(admission, options, now),
      out_(out),
      asked_(asked) {}

void Peer::join(std::shared_ptr<Service> service, const link::Subscribe& request, Instant now) {
  service_ = std::move(service);
  sender_.set_source(*service_);
  sender_.set_last_seq(service_->last_sequence());
  relay_ = request.relay;
  minds_lag_ = request.on_lag == OnLag::disconnect;
  no_redirect_before_ = request.no_redirect_before;
  tell_standing(now);
}

link::Sender* Peer::begin_messages(const Message& first, Instant now) {
  constexpr double head_bytes = 8;
  message_bytes_ += (static_cast<double>(first.payload.size()) + head_bytes - message_bytes_) / 8;
  release_start(now);
  out_.set_source(asked_);
  return finishing_ ? nullptr : &sender_;
}

void Peer::release_start(Instant now) {
  if (start_) tell(*std::exchange(start_, nullptr), now);
}

Sequence Peer::lacks_before(const Event& event) const noexcept {
  if (event.kind == Event::Kind::subscribed)
    return detail::AidedPoller::lacks_before(*subscription);
  const bool is_lost = event.kind == Event::Kind::gap && event.gap.cause != Gap::Cause::feed;
  return is_lost ? event.gap.first + event.gap.count : 0;
}

void Peer::on_event(const Event& event, Instant now) {
  if (finishing_) return;
  live_ = live_ || event.kind == Event::Kind::caught_up;
  if (lacks_before(event) > no_redirect_before_ && !service_->upstream.addresses.empty()) {
    start_.reset();
    service_->roll().redirects.add();
    return finish({Cause::history,
                   fmt::format("this relay lacks some of that history of '{}'", service_->name),
                   service_->upstream.addresses, lacks_before(event)},
                  now);
  }
  release_start(now);
  // A fault of this host, or of its copy, is no reason to fail where another can serve.
  if (event.kind == Event::Kind::failed && !event.refused &&
      (detail::AidedPoller::met_shortage(*subscription) ||
       (!service_->upstream.addresses.empty() && !minds_lag_))) {
    return finish({Cause::unavailable, event.reason}, now);
  }
  switch (event.kind) {
    case Event::Kind::subscribed:
      read_until_ = event.sequence;
      start_ = std::make_unique<Event>(event);
      return;
    case Event::Kind::changed:
      for (; changes_owed_ != 0; --changes_owed_) tell(event, now);
      return;
    default:
      tell(event, now);
  }
  if (event.kind == Event::Kind::end || event.kind == Event::Kind::failed) finish({}, now);
}

void Peer::tell(const link::Notice& notice, Instant now) {
  if (finishing_) return;
  out_.set_source(asked_);
  sender_.add(notice, now, out_);
}

void Peer::finish(link::End end, Instant now) {
  tell(std::move(end), now);
  finishing_ = true;
}

void Peer::abort(const link::End& end) {
  out_.set_source(asked_);
  if (!sender_.ended()) sender_.abort(end, out_);
  finishing_ = true;
}

void Peer::send_away(std::vector<port::Endpoint> addresses, Instant now) {
  standing_.leave = true;
  standing_.addresses = std::move(addresses);
  tell_standing(now);
}

void Peer::tell_standing(Instant now) {
  standing_.cut_off = service_->upstream.cut_off;
  standing_.path = service_->upstream.path;
  tell(standing_, now);
}

// On a busy stream the messages' own times say more, and sooner.
void Peer::tell_settled_time(Instant now) {
  const TimeNs time = service_->settled_time();
  const Sequence last = service_->last_sequence();  // Read second, so that it covers that time.
  if (std::exchange(last_at_heartbeat_, last) != last || time == standing_.settled_time) return;
  standing_.settled_time = time;
  standing_.settled_seq = last;
  tell_standing(now);
}

void Peer::send_what_is_due(Instant now) {
  release_start(now);
  if (subscription && !finishing_ && sender_.heartbeat_due(now)) {
    const Bookmark bookmark = subscription->bookmark();
    read_until_ = bookmark.at.next;
    tell(link::Progress{bookmark, service_->last_sequence()}, now);
    if (is_relay()) tell_settled_time(now);
  }
  out_.set_source(asked_);
  sender_.flush(now, out_);
}

void Peer::settle(Instant now) {
  finishing_ = finishing_ || sender_.ended();
  if (subscription) throttle(now);
  show_figures(now);
}

// What it is given beyond its room has to be found in the journal again, at far greater cost.
void Peer::throttle(Instant now) {
  constexpr double ration_min = 32;
  constexpr double ration_max = 2048;
  const bool wants_more = !finishing_ && sender_.wants_more(now);
  if (wants_more) {
    if (changes_ordered == 0) change_weight = 0;
    subscription->ration(static_cast<std::uint32_t>(
        std::clamp(sender_.room_bytes(now) / message_bytes_, ration_min, ration_max)));
  }
  if (std::exchange(paused_, !wants_more) == !wants_more) return;
  if (paused_) {
    subscription->pause();
  } else {
    subscription->resume();
  }
}

void Peer::show_figures(Instant now) noexcept {
  constexpr std::chrono::seconds silence_of_one_gone{2};
  ReceiverFigures& figures = *figures_;
  figures.sender.show(sender_.counters());
  figures.round_trip_ns.set(static_cast<std::uint64_t>(sender_.congestion().round_trip().count()));
  figures.window_bytes.set(sender_.congestion().window_bytes());
  figures.behind_from.set(
      sender_.unacknowledged_from().value_or(paused_ || !live_ ? read_until_ : 0));
  // Relaxed: a statistic orders nothing.
  // One that replays may need history that no other host has, so it is nobody's to move.
  figures.staying.store((live_ || is_relay()) && !finishing_ && !leaving() &&
                            now - sender_.heard_at() < silence_of_one_gone,
                        std::memory_order_relaxed);
}

}  // namespace fanwire::gateway
