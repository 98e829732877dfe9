#include "gateway/shards.hpp"

namespace fanwire::gateway {
namespace {

// Handler calls in one poll, some microseconds' worth.
constexpr std::size_t busy_calls = 256;
constexpr std::size_t backlog_calls = 1280;

Peer& peer_of(std::uint64_t tag) noexcept {
  return *reinterpret_cast<Peer*>(tag);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Shards::Shards(const GatewayOptions& options, Agenda& agenda, link::Outbox& out, Mailbox& home,
               const link::Instant& now)
    : wait_(options.idle == Idle::spin ? Wait::spin : Wait::descriptor),
      agenda_(agenda),
      out_(out),
      home_(home),
      now_(now),
      helper_("fw-gate-changes", options.place_thread) {}

// A join holds up those who share its poller, whereas each poller lengthens every poll a little.
Shard& Shards::shard_for(const std::shared_ptr<Service>& service, Shard::Kind kind) {
  constexpr std::chrono::seconds settling_time{1};
  constexpr std::size_t cheap_shards = 16;
  Shard* emptiest = nullptr;
  for (const Shared& shard : shards_) {
    if (!shard->takes(*service, kind)) continue;
    if (now_ - shard->made_at < settling_time) return *shard;
    if (emptiest == nullptr || shard->members().size() < emptiest->members().size()) {
      emptiest = shard.get();
    }
  }
  if (emptiest != nullptr && shards_.size() >= cheap_shards) return *emptiest;
  Shard& made = *shards_.emplace_back(std::make_shared<Shard>(service, kind, wait_));
  made.made_at = now_;
  return made;
}

void Shards::subscribe(Peer& peer, link::Subscribe request) {
  peer.outgrown = peer.outgrown || peer.keys >= many_keys;
  Shard& shard = shard_for(peer.service(), kind_for(peer, request));
  shard.subscribe(peer, std::move(request));
  for (link::KeyChange& change : std::exchange(peer.early_changes, {})) {
    shard.change_keys(peer, std::move(change));
  }
  ask_for_trip(shard);
}

void Shards::change_keys(Peer& peer, link::KeyChange change) {
  ++peer.changes_ordered;
  peer.outgrown = peer.outgrown || std::max(peer.keys, change.texts.size()) >= many_keys;
  if (peer.shard != nullptr) {
    ask_for_trip(*peer.shard);
    if (!peer.outgrown || peer.shard->kind() == Shard::Kind::many_keys) {
      return peer.shard->change_keys(peer, std::move(change));
    }
    peer.shard->close(peer, true);
  }
  peer.early_changes.push_back(std::move(change));
}

void Shards::close(Peer& peer) {
  if (peer.shard == nullptr) return;
  ask_for_trip(*peer.shard);
  peer.shard->close(peer);
}

std::size_t Shards::poll_calm() {
  std::size_t calls = 0;
  any_busy_ = false;
  for (const Shared& shard : shards_) {
    if (shard->busy) {
      any_busy_ = true;
    } else {
      calls += look(*shard);
    }
  }
  return calls;
}

std::size_t Shards::poll_one_busy() {
  for (std::size_t left = any_busy_ ? shards_.size() : 0; left != 0; --left) {
    Shard& shard = *shards_[next_busy_++ % shards_.size()];
    if (!std::exchange(shard.busy, false)) continue;
    std::size_t calls = look(shard);
    // One that follows the journal gets a short run at a poll, and a send costs the same if longer.
    for (std::size_t last = calls; last == busy_calls && calls < backlog_calls; calls += last) {
      last = look(shard);
    }
    if (calls != 0) return calls;
  }
  return 0;
}

std::size_t Shards::look(Shard& shard) {
  Poller* const poller = shard.poller();
  // An empty poll would arm the descriptor, which takes system calls.
  return poller != nullptr && (wait_ == Wait::spin || poller->ready()) ? deliver(shard) : 0;
}

std::size_t Shards::deliver(Shard& shard) {
  const link::Instant now = now_;
  std::uint64_t tag = 0;
  link::Sender* sender = nullptr;
  const std::size_t calls = shard.poller()->poll(
      [&, now ](const Message& message) __attribute__((always_inline)) {
        if (message.tag != tag) [[unlikely]] {
          tag = message.tag;
          agenda_.make_due(peer_of(tag));
          sender = peer_of(tag).begin_messages(message, now);
        }
        if (sender != nullptr) [[likely]] {
          sender->add(message, now, out_);
        }
      },
      [&](const Event& event) {
        tag = 0;
        Peer& peer = peer_of(event.tag);
        agenda_.make_due(peer);
        peer.on_event(event, now);
        // Or else the poller would take leave of the engine itself, on this thread.
        if (peer.finishing()) close(peer);
      });
  shard.armed = calls == 0;
  shard.busy = calls >= busy_calls;
  return calls;
}

void Shards::ask_for_trip(Shard& shard) {
  if (!std::exchange(shard.waits_for_trip, true)) waiting_.push_back(&shard);
}

void Shards::start_trip() {
  const Shared shard = waiting_.front()->shared_from_this();
  waiting_.pop_front();
  travelling_ = true;
  shard->depart();
  shard->waits_for_trip = false;
  if (shard->has_orders()) ask_for_trip(*shard);
  helper_.post([this, shard] {
    shard->make_changes();
    home_.post([this, shard] { end_trip(shard); });
  });
}

void Shards::end_trip(const Shared& shard) {
  travelling_ = false;
  shard->arrive(now_);
  look(*shard);
  for (const auto& peer : shard->drop_closed()) {
    subscribe(*peer, std::exchange(peer->local.request, {}));
    if (peer->finishing()) close(*peer);
  }
  for (const auto& member : shard->members()) agenda_.make_due(*member);
  if (shard->members().empty()) {
    if (shard->watched) epoll_.remove(shard->poller()->descriptor());
    std::erase(shards_, shard);
    helper_.post([shard] { shard->dismantle(); });
  } else if (wait_ == Wait::descriptor && shard->poller() != nullptr && !shard->watched) {
    watch(*shard);
  }
}

void Shards::watch(Shard& shard) try {
  // Edge-triggered, as nobody clears it while the shard is away.
  epoll_.add(shard.poller()->descriptor(), base::Epoll::signals,
             reinterpret_cast<std::uintptr_t>(&shard));
  shard.watched = true;
} catch (const Error&) {
  for (const auto& member : shard.members()) {
    member->abort({link::End::Cause::unavailable, "the gateway can watch no more descriptors"});
  }
}

bool Shards::arm() {
  if (wait_ == Wait::spin) return shards_.empty();
  for (const epoll_event& event : epoll_.wait(0)) {
    static_cast<Shard*>(event.data.ptr)->armed = false;
  }
  std::size_t calls = 0;
  for (const Shared& shard : shards_) {
    if (!shard->armed && shard->poller() != nullptr) calls += deliver(*shard);
  }
  return calls == 0;
}

}  // namespace fanwire::gateway
