#include <fmt/core.h>

#include <algorithm>

#include "relay/relay_impl.hpp"

namespace fanwire::relay {

using Cause = link::End::Cause;

Instant Relay::Impl::attempt(Instant now) {
  if (keeper_.busy() || diverged_) return link::never;
  Replica* const replica = keeper_.replica();
  if (stalled_ && now >= pause_until_) {
    stalled_ = replica != nullptr && replica->stall() != Status::ok;
    if (stalled_) pause_until_ = now + 50ms;
  }
  if (const auto address = now >= pause_until_ ? route_.take(now) : std::nullopt) {
    const link::Subscribe ask{
        .stream = options_.stream,
        .name = "relay",
        .everything = true,
        .from = replica != nullptr ? Position::sequence(last_sequence() + 1) : Position::now(),
        .controls = true,
        .no_redirect_before = is_out_of_patience(now) ? link::sequence_max : 0,
        .relay = id_};
    connections_.emplace_back(*address, ask, receiver_options_, now);
    pause_until_ = now + head_start;
  }
  return std::max(pause_until_, route_.due());
}

bool Relay::Impl::judge(Connection& connection, Instant now) {
  const Heard& heard = connection.heard;
  if (heard.accepted && &connection == chosen_) [[likely]] {
    return false;
  }
  if (heard.welcome && leads_back(heard.welcome->path)) {
    refuse_loop(connection, now);
  } else if (heard.accepted && has_gone_back(connection)) {
    unrelated_ = diverged_ = true;
    fail(connection,
         "the origin has lost messages that this relay holds, yet began no epoch, as when it is "
         "restored from an older copy; " +
             way_out(),
         now);
    drop_all(now);
  } else if (heard.accepted) {
    choose(connection, now);
  } else if (heard.refusal != Status::ok) {
    stall(describe(heard.refusal), 100ms, now);
  } else if (heard.hole) {
    face_hole(connection, *heard.hole, now);
  } else if (heard.welcome && !heard.welcome->range.epochs.empty() && !fits(*heard.welcome)) {
    reconcile(connection, *heard.welcome, now);
  } else if (heard.end) {
    const link::End end = *heard.end;
    // Relays that hold nothing yet find their loop by these.
    if (heard.welcome && heard.welcome->range.epochs.empty()) path_ = heard.welcome->path;
    if (end.cause == Cause::loop) {
      refuse_loop(connection, now);
    } else if (end.cause == Cause::history) {
      redirect(connection, end, now);
    } else {
      fail(connection, end.reason, now);
      route_.detour(end.addresses);
    }
  } else {
    return false;
  }
  return true;
}

void Relay::Impl::choose(Connection& connection, Instant now) {
  for (auto other = connections_.begin(); other != connections_.end();) {
    if (Connection& each = *other++; &each != &connection) drop(each, now);
  }
  chosen_ = &connection;
  connection.chosen_at = connection.abreast_at = now;
  path_ = connection.heard.welcome->path;
  ++figures_.connects;
  unrelated_ = false;
  reporter_.now.trouble.clear();
  reporter_.tell(fmt::format("relaying from {}, at sequence {}",
                             to_string(connection.receiver.peer()), connection.first));
  report_at_ = now;
}

void Relay::Impl::watch(Connection& connection, Instant now) {
  const link::Receiver& receiver = connection.receiver;
  const link::Standing& standing = receiver.standing();
  if (!standing.path.empty() && standing.path != path_) {
    if (leads_back(standing.path)) return refuse_loop(connection, now);
    path_ = standing.path;
  }
  const Sequence upstream_last = reporter_.now.upstream_last_seq =
      std::max(receiver.last_seq(), connection.heard.welcome->range.last_seq);
  if (has_moved_on() || upstream_last >= last_sequence()) connection.abreast_at = now;

  const Instant quiet_since = receiver.of_use_until();
  if (std::exchange(connection.quiet_since, quiet_since) != quiet_since) connection.unwatched = {};
  const Duration late = now - std::max(due_, quiet_since);
  if (late > chore_period) connection.unwatched += late;
  const Instant of_use_until = quiet_since + connection.unwatched;
  const Duration patience = failover + 2 * receiver.round_trip();
  const bool silent = now - of_use_until > failover;
  const bool behind = now - connection.abreast_at > patience + connection.unwatched;
  const bool of_use = !silent && !behind && !standing.cut_off;
  if (of_use) live_at_ = of_use_until;
  if (of_use && now - connection.chosen_at > patience) {
    route_.served(receiver.peer());
    fruitless_moves_ = 0;
    reporter_.forget_lines();
  }

  if (standing.leave && (route_.size() > 1 || !standing.addresses.empty()) &&
      now - connection.chosen_at > patience) {
    const std::vector<port::Endpoint> elsewhere = standing.addresses;
    move_on(connection, "it is draining", now);
    route_.detour(elsewhere);
  } else if (fetching_history_ && connection.heard.caught_up) {
    fetching_history_ = false;
    route_.come_home();
    if (!route_.is_upstream(receiver.peer())) move_on(connection, "history is fetched", now);
  } else if (route_.size() > 1 && silent) {
    fail(connection, fmt::format("it {}", receiver.complaint(now, failover)), now);
  } else if (route_.size() > 1 && (behind || standing.cut_off) &&
             (fruitless_moves_ < route_.size() || now - connection.chosen_at > dwell)) {
    ++fruitless_moves_;
    move_on(connection, behind ? "it is behind this relay" : "it is cut off from the origin", now);
  }
}

bool Relay::Impl::leads_back(std::span<const std::uint64_t> path) const {
  return path.size() >= link::path_nodes_max || std::ranges::find(path, id_) != path.end();
}

void Relay::Impl::refuse_loop(Connection& connection, Instant now) {
  const auto is_too_long = [&](std::span<const std::uint64_t> path) {
    return path.size() >= link::path_nodes_max && std::ranges::find(path, id_) == path.end();
  };
  const bool too_far = is_too_long(connection.receiver.standing().path) ||
                       (connection.heard.welcome && is_too_long(connection.heard.welcome->path));
  ++figures_.loops;
  path_ = {no_origin};
  fail(connection,
       too_far ? fmt::format("refused: the stream would come through {} hosts or more, and a relay "
                             "can be at most {} hops from its origin",
                             link::path_nodes_max, link::path_nodes_max - 1)
               : "refused: that is a loop, as it takes the stream from this relay",
       now);
}

void Relay::Impl::take_new_upstreams(Instant now) {
  std::unique_lock lock(mutex_);
  has_new_upstreams_ = false;
  const std::vector<port::Endpoint> upstreams = std::move(new_upstreams_);
  const bool move = must_move_;
  lock.unlock();
  const auto place =
      chosen_ != nullptr ? std::ranges::find(upstreams, chosen_->receiver.peer()) : upstreams.end();
  if (place == upstreams.end() || (move && place != upstreams.begin())) {
    const bool same = chosen_ == nullptr && std::ranges::equal(upstreams, route_.upstreams());
    if (!same) drop_all(now);
  }
  if (!std::ranges::equal(upstreams, route_.upstreams())) forget_lack();
  route_.set(upstreams);
}

void Relay::Impl::fail(Connection& connection, std::string_view why, Instant now) {
  ++figures_.failures;
  move_on(connection, why, now);
}

void Relay::Impl::move_on(Connection& connection, std::string_view why, Instant now) {
  const port::Endpoint peer = connection.receiver.peer();
  reporter_.complain(fmt::format("upstream {}: {}", to_string(peer), why));
  drop(connection, now);
  route_.fail(peer, now);
}

void Relay::Impl::drop(Connection& connection, Instant now) {
  connection.receiver.close();
  connection.receiver.flush(now, outbox_);
  figures_.add(connection.receiver.counters(), connection.counted);
  route_.give_back(connection.receiver.peer());
  if (&connection == chosen_) {
    chosen_ = nullptr;
    path_ = {no_origin};
  }
  connections_.remove_if([&](const Connection& each) { return &each == &connection; });
  if (!stalled_) pause_until_ = now;
  report_at_ = now;
}

void Relay::Impl::drop_all(Instant now) {
  while (!connections_.empty()) drop(connections_.front(), now);
}

}  // namespace fanwire::relay
