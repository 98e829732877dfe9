// How receivers join, change their keys and leave, while the loop serves the others.
#include "gateway/shards.hpp"

namespace fanwire::gateway {

void Shards::subscribe(Peer& peer, link::Subscribe request) {
  peer.orders.request = std::make_shared<link::Subscribe>(std::move(request));
  enqueue(peer);
}

void Shards::change_keys(Peer& peer, link::KeyChange change) {
  ++peer.changes_ordered;
  peer.orders.changes.push_back({change.add, change.prefixes, std::move(change.texts)});
  enqueue(peer);
}

void Shards::close(Peer& peer) { enqueue(peer); }

void Shards::enqueue(Peer& peer) {
  const bool has_changes = !peer.orders.changes.empty();
  const bool can_act = peer.orders.request || (peer.finishing() ? peer.subscription || has_changes
                                                                : peer.subscription && has_changes);
  if (can_act && !std::exchange(peer.queued, true)) waiting_.push_back(peer.shared_from_this());
}

void Shards::start_order() {
  const SharedPeer peer = std::move(waiting_.front());
  waiting_.pop_front();
  ordering_ = true;
  if (peer->finishing()) return leave(peer);
  peer->subscription ? change(peer) : join(peer);
}

void Shards::end_order(Peer& peer) {
  ordering_ = peer.queued = false;
  agenda_.make_due(peer);
  enqueue(peer);
}

void Shards::send_errand(Job slow, Job then) {
  helper_.post([this, slow = std::move(slow), then = std::move(then)]() mutable {
    std::exchange(slow, {})();
    home_.post(std::move(then));
  });
}

// Call it last, as a look may throw.
void Shards::end_errand(Shard& shard) {
  --shard.errands;
  shard.armed = false;
  look(shard);  // So what it now asks of the helper goes ahead of the next order.
  if (shard.errands != 0 || shard.members != 0) return;
  if (wait_ == Wait::descriptor) epoll_.remove(shard.poller->descriptor());
  const auto unused = std::ranges::find(shards_, &shard, &std::shared_ptr<Shard>::get);
  helper_.post([gone = std::move(*unused)] { gone->poller.reset(); });
  shards_.erase(unused);
}

void Shards::join(const SharedPeer& peer) {
  const Shard::Kind kind = Shard::kind_for(*peer->orders.request);
  const auto found = std::ranges::find_if(
      shards_, [&](const auto& shard) { return shard->takes(*peer->service(), kind); });
  found == shards_.end() ? open_shard(peer, kind) : join_shard(peer, **found);
}

void Shards::open_shard(const SharedPeer& peer, Shard::Kind kind) {
  const auto shard = std::make_shared<Shard>(peer->service(), kind);
  const auto aide = [this, &shard = *shard](Job slow, Job then) {
    ++shard.errands;
    send_errand(std::move(slow), [this, &shard, then = std::move(then)] {
      then();
      end_errand(shard);
    });
  };
  const auto failure = std::make_shared<std::string>();
  send_errand(
      [this, shard, aide, failure] {
        try {
          shard->poller.emplace(wait_, shard->service->dir, shard->service->name, aide);
          if (wait_ != Wait::descriptor) return;
          epoll_.add(shard->poller->descriptor(), base::Epoll::signals,
                     reinterpret_cast<std::uintptr_t>(shard.get()));
        } catch (const std::exception& error) {
          shard->poller.reset();
          *failure = error.what();
        }
      },
      [this, shard, peer, failure] {
        if (shard->poller) return join_shard(peer, *shards_.emplace_back(shard));
        peer->finish({link::End::Cause::unavailable, *failure}, now_);
        end_order(*peer);
      });
}

void Shards::join_shard(const SharedPeer& peer, Shard& shard) {
  shard.poller->subscribe(
      [peer, request = std::move(peer->orders.request)] {
        peer->local_name = peer->service()->roll().enter(
            {request->name, peer->address, request->relay != 0, peer->figures()});
        SubscribeOptions options = options_of(std::move(*request));
        options.name = peer->local_name;
        options.tag = reinterpret_cast<std::uintptr_t>(peer.get());
        return options;
      },
      [this, peer, &shard](Subscription subscription) {
        peer->subscription = std::move(subscription);
        peer->shard = &shard;
        ++shard.members;
        end_order(*peer);
      },
      [this, peer](const std::exception_ptr& thrown) {
        peer->finish(refusal_of(thrown), now_);
        leave(peer);
      });
}

void Shards::change(const SharedPeer& peer) {
  const std::size_t count = peer->orders.changes.size();
  peer->shard->poller->change(*peer->subscription, std::exchange(peer->orders.changes, {}),
                              [this, peer, count](std::size_t keys) {
                                peer->expect_changes(count);
                                peer->changes_ordered -= count;
                                if (peer->changes_ordered == 0) peer->keys_held = keys;
                                end_order(*peer);
                              });
}

void Shards::leave(const SharedPeer& peer) {
  Shard* const shard = std::exchange(peer->shard, nullptr);
  if (shard != nullptr) {
    std::exchange(peer->subscription, {})->close();
    --shard->members;
    ++shard->errands;
  }
  // Orders that came to nothing may be large, so they are freed there too.
  send_errand(
      [peer, unused = std::exchange(peer->orders, {})] {
        if (peer->service()) peer->service()->roll().leave(peer->local_name);
      },
      [this, peer, shard] {
        end_order(*peer);
        if (shard != nullptr) end_errand(*shard);
      });
}

}  // namespace fanwire::gateway
