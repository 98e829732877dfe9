// All of a gateway's local subscriptions.
#pragma once

#include "base/events.hpp"
#include "gateway/agenda.hpp"
#include "gateway/mailbox.hpp"
#include "gateway/shard.hpp"

namespace fanwire::gateway {

/// Hands their messages to the peers, which it makes due (shards.cpp), and has a helper thread
/// subscribe, change keys and close for them meanwhile (orders.cpp).
class Shards {
 public:
  /// The helper's answers ring `bell`. `now` is the loop's time.
  Shards(const GatewayOptions& options, Agenda& agenda, link::Outbox& out, const port::Bell& bell,
         const link::Instant& now);

  void subscribe(Peer& peer, link::Subscribe request);
  void change_keys(Peer& peer, link::KeyChange change);
  /// For one that is finishing.
  void close(Peer& peer);

  // Both say how much they delivered. Replays keep a shard busy, and the others go first.
  std::size_t poll_calm();
  std::size_t poll_one_busy();

  /// Takes one of the helper's answers, if there is one. It starts on the next peer's orders only
  /// once the last one's are done, so one that has stopped reading, to take a ring for its new
  /// keys, never waits behind another's order.
  bool tend_orders() {
    const bool answered = home_.run_one();
    if (!waiting_.empty() && !ordering_) start_order();
    return answered;
  }

  /// Readable when a shard that was armed has something.
  [[nodiscard]] int descriptor() const noexcept { return epoll_.fd().get(); }
  /// Before a sleep. False if there turned out to be work.
  [[nodiscard]] bool arm();

 private:
  using Job = Mailbox::Job;
  using SharedPeer = std::shared_ptr<Peer>;

  std::size_t look(Shard& shard);
  std::size_t deliver(Shard& shard);

  void enqueue(Peer& peer);
  void start_order();
  void end_order(Peer& peer);
  void join(const SharedPeer& peer);
  void open_shard(const SharedPeer& peer, Shard::Kind kind);
  void join_shard(const SharedPeer& peer, Shard& shard);
  void change(const SharedPeer& peer);
  void leave(const SharedPeer& peer);
  /// Runs `slow` on the helper, and later `then` on the loop.
  void send_errand(Job slow, Job then);
  void end_errand(Shard& shard);

  Wait wait_;
  Agenda& agenda_;
  link::Outbox& out_;
  Mailbox home_;
  const link::Instant& now_;
  base::Epoll epoll_;
  std::vector<std::shared_ptr<Shard>> shards_;
  std::size_t next_busy_ = 0;
  bool any_busy_ = false;
  std::deque<SharedPeer> waiting_;
  bool ordering_ = false;
  Helper helper_;
};

}  // namespace fanwire::gateway
