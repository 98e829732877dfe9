// All of a gateway's local subscriptions.
#pragma once

#include "base/events.hpp"
#include "gateway/agenda.hpp"
#include "gateway/mailbox.hpp"
#include "gateway/shard.hpp"

namespace fanwire::gateway {

/// Hands their messages to the peers, which it makes due, and sends shards on their trips.
class Shards {
 public:
  /// Shards come back through `home`, which the loop runs at the time `now`.
  Shards(const GatewayOptions& options, Agenda& agenda, link::Outbox& out, Mailbox& home,
         const link::Instant& now);

  void subscribe(Peer& peer, link::Subscribe request);
  void change_keys(Peer& peer, link::KeyChange change);
  void close(Peer& peer);
  /// The peer's subscription, if it has one that can be used now.
  [[nodiscard]] static Subscription* reach(Peer& peer) noexcept {
    const bool home = peer.shard != nullptr && peer.shard->poller() != nullptr;
    if (!home || !peer.local.subscription) return nullptr;
    // It may be resumed, and no descriptor would tell of its backlog.
    if (peer.is_paused()) peer.shard->armed = false;
    return &*peer.local.subscription;
  }

  // Both say how much they delivered. Replays keep a shard busy, and the others go first.
  std::size_t poll_calm();
  std::size_t poll_one_busy();

  /// Starts the next trip, if the helper is free.
  void dispatch() {
    if (!waiting_.empty() && !travelling_) start_trip();
  }

  /// Readable when a shard that was armed has something.
  [[nodiscard]] int descriptor() const noexcept { return epoll_.fd().get(); }
  /// Before a sleep. False if there turned out to be work.
  [[nodiscard]] bool arm();

 private:
  using Shared = std::shared_ptr<Shard>;

  [[nodiscard]] Shard& shard_for(const std::shared_ptr<Service>& service, Shard::Kind kind);
  std::size_t look(Shard& shard);
  std::size_t deliver(Shard& shard);
  void ask_for_trip(Shard& shard);
  void start_trip();
  void end_trip(const Shared& shard);
  void watch(Shard& shard);

  Wait wait_;
  Agenda& agenda_;
  link::Outbox& out_;
  Mailbox& home_;
  const link::Instant& now_;
  base::Epoll epoll_;
  std::vector<Shared> shards_;
  std::size_t next_busy_ = 0;
  bool any_busy_ = false;
  std::deque<Shard*> waiting_;
  bool travelling_ = false;
  Helper helper_;
};

}  // namespace fanwire::gateway
