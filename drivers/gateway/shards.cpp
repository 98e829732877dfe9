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

Shards::Shards(const GatewayOptions& options, Agenda& agenda, link::Outbox& out,
               const port::Bell& bell, const link::Instant& now)
    : wait_(options.idle == Idle::spin ? Wait::spin : Wait::descriptor),
      agenda_(agenda),
      out_(out),
      home_(bell),
      now_(now),
      helper_("fw-gate-changes", options.place_thread) {}

std::size_t Shards::poll_calm() {
  std::size_t calls = 0;
  any_busy_ = false;
  for (const auto& shard : shards_) {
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
  // An empty poll would arm the descriptor, which takes system calls.
  return wait_ == Wait::spin || shard.poller->ready() ? deliver(shard) : 0;
}

std::size_t Shards::deliver(Shard& shard) {
  std::size_t calls = 0;
  shard.poller->poll_deliveries([&](std::span<const detail::Delivery> deliveries) {
    const Peer* last = nullptr;  // The last that was given messages, unless an event has followed.
    link::Sender* sender = nullptr;
    for (const detail::Delivery& delivery : deliveries) {
      calls += std::size_t{delivery.count} * delivery.tag_count;
      for (const std::uint64_t tag : std::span(delivery.tags, delivery.tag_count)) {
        Peer& peer = peer_of(tag);
        if (delivery.event != nullptr) [[unlikely]] {
          last = nullptr;
          agenda_.make_due(peer);
          peer.on_event(*delivery.event, now_);
          continue;
        }
        if (std::exchange(last, &peer) != &peer) {
          agenda_.make_due(peer);
          sender = peer.begin_messages(delivery.message(0, tag), now_);
        }
        if (sender != nullptr) sender->add(delivery, now_, out_);
      }
    }
  });
  shard.armed = calls == 0;
  shard.busy = calls >= busy_calls;
  return calls;
}

bool Shards::arm() {
  if (home_.has_jobs()) return false;
  if (wait_ == Wait::spin) return shards_.empty();
  for (const epoll_event& event : epoll_.wait(0)) {
    static_cast<Shard*>(event.data.ptr)->armed = false;
  }
  std::size_t calls = 0;
  for (const auto& shard : shards_) {
    if (!shard->armed) calls += deliver(*shard);
  }
  return calls == 0;
}

}  // namespace fanwire::gateway
