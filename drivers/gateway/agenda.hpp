// Which peers need a turn, so that the others cost nothing.
#pragma once

#include <set>

#include "gateway/peer.hpp"

namespace fanwire::gateway {

/// Once a peer is entered, nothing here allocates.
class Agenda {
 public:
  void enter(Peer& peer) {
    alarms_.emplace(peer.alarm_at, &peer);
    make_due(peer);
  }
  /// Only for one that `next` has just given. It is never due again.
  void remove(Peer& peer) {
    alarms_.erase({peer.alarm_at, &peer});
    peer.due = true;
  }

  void make_due(Peer& peer) noexcept {
    if (std::exchange(peer.due, true)) return;
    peer.next_due = nullptr;
    (first_ == nullptr ? first_ : last_->next_due) = &peer;
    last_ = &peer;
  }
  /// An earlier alarm stays: a needless turn costs less than moving it after every message.
  void make_due_by(Peer& peer, link::Instant time) noexcept {
    if (time < peer.alarm_at) set_alarm(peer, time);
  }
  /// Makes one peer due whose time has come. False if there is none.
  bool ring_alarm(link::Instant now) noexcept {
    if (next_alarm() > now) return false;
    Peer& peer = *alarms_.begin()->second;
    set_alarm(peer, link::never);
    make_due(peer);
    return true;
  }

  [[nodiscard]] link::Instant next_alarm() const noexcept {
    return alarms_.empty() ? link::never : alarms_.begin()->first;
  }
  [[nodiscard]] bool has_due() const noexcept { return first_ != nullptr; }
  /// The one that has waited longest. There must be one.
  [[nodiscard]] Peer& next() noexcept {
    Peer& peer = *std::exchange(first_, first_->next_due);
    peer.due = false;
    return peer;
  }

 private:
  void set_alarm(Peer& peer, link::Instant time) noexcept {
    auto node = alarms_.extract({peer.alarm_at, &peer});
    node.value().first = peer.alarm_at = time;
    alarms_.insert(std::move(node));
  }

  std::set<std::pair<link::Instant, Peer*>> alarms_;
  Peer* first_ = nullptr;
  Peer* last_ = nullptr;
};

}  // namespace fanwire::gateway
