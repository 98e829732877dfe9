#include "gateway/shard.hpp"

#include "gateway/requests.hpp"

namespace fanwire::gateway {
namespace {

constexpr std::size_t members_max = 128;
// A trip's work is counted in keys, and a call to the engine as so many.
constexpr std::size_t call_cost = 256;
constexpr std::size_t trip_cost_max = 4 * call_cost;

}  // namespace

Shard::Kind kind_for(const Peer& peer, const link::Subscribe& request) noexcept {
  if (peer.outgrown) return Shard::Kind::many_keys;
  const bool plain = request.from.kind == Position::Kind::now && !request.until &&
                     !resumes(request) && request.speed == 0 && request.on_lag == OnLag::lossless;
  return plain ? Shard::Kind::live : Shard::Kind::history;
}

bool Shard::takes(const Service& service, Kind kind) const noexcept {
  return &service == service_.get() && kind == kind_ && kind != Kind::many_keys &&
         members_.size() < members_max;
}

void Shard::subscribe(Peer& peer, link::Subscribe request) {
  peer.shard = this;
  peer.expect_start();
  members_.push_back(peer.shared_from_this());
  orders_.push_back({members_.back(), std::move(request)});
}

void Shard::change_keys(Peer& peer, link::KeyChange change) {
  orders_.push_back({peer.shared_from_this(), std::move(change)});
}

void Shard::close(Peer& peer, bool moving) {
  peer.shard = nullptr;
  orders_.push_back({peer.shared_from_this(), Close{moving}});
}

void Shard::depart() {
  // One that is alone keeps nobody else waiting, and each trip starts its subscription anew.
  for (std::size_t cost = 0; has_orders() && (cost < trip_cost_max || kind_ == Kind::many_keys);) {
    const Order& order = orders_.front();
    const auto* const change = std::get_if<link::KeyChange>(&order.wish);
    const auto* const close = std::get_if<Close>(&order.wish);
    // What its earlier orders have to tell it comes first.
    if (close != nullptr && close->moving && !trip_.empty()) break;
    if (trip_.empty() || trip_.back().peer != order.peer) cost += call_cost + order.peer->keys;
    if (change != nullptr) cost += change->texts.size();
    trip_.push_back(std::move(orders_.front()));
    orders_.pop_front();
  }
  away_ = true;
}

void Shard::make_changes() noexcept {
  for (Order& order : trip_) {
    try {
      std::visit([&](auto& wish) { carry_out(*order.peer, wish); }, order.wish);
    } catch (const std::exception&) {
      order.refusal = refusal_of(std::current_exception());
    }
  }
  try {
    // A poller makes the changes that it was asked for when it next looks.
    if (poller_) static_cast<void>(poller_->ready());
  } catch (const std::exception&) {
    for (Order& order : trip_) order.refusal = refusal_of(std::current_exception());
  }
}

void Shard::carry_out(Peer& peer, link::Subscribe& request) {
  if (!poller_) poller_.emplace(wait_);
  if (peer.local.name.empty()) {
    peer.local.name =
        service_->roll().enter({request.name, peer.address, request.relay != 0, peer.figures()});
  }
  if (std::exchange(request.everything, false)) request.prefixes.emplace_back();
  peer.local.tally.change(request.keys, false, true);
  peer.local.tally.change(request.prefixes, true, true);
  if (kind_ != Kind::many_keys) peer.local.request = request;
  SubscribeOptions options = options_of(std::exchange(request, {}));
  options.name = peer.local.name;
  options.tag = reinterpret_cast<std::uintptr_t>(&peer);
  options.dir = service_->dir;
  peer.local.subscription = poller_->subscribe(service_->name, options);
}

void Shard::carry_out(Peer& peer, link::KeyChange& change) {
  if (!peer.local.subscription) return;
  const auto to_add = change.prefixes ? &Subscription::add_prefix : &Subscription::add_key;
  const auto to_remove = change.prefixes ? &Subscription::remove_prefix : &Subscription::remove_key;
  peer.local.tally.change(change.texts, change.prefixes, change.add);
  auto& texts = change.prefixes ? peer.local.request.prefixes : peer.local.request.keys;
  for (std::string& text : std::exchange(change.texts, {})) {
    std::invoke(change.add ? to_add : to_remove, *peer.local.subscription, text);
    if (kind_ == Kind::many_keys) continue;
    std::erase(texts, text);
    if (change.add) texts.push_back(std::move(text));
  }
}

void Shard::carry_out(Peer& peer, Close& close) {
  if (!close.moving) service_->roll().leave(peer.local.name);
  std::optional<Subscription> subscription = std::exchange(peer.local.subscription, std::nullopt);
  if (!subscription) return;
  if (close.moving) peer.local.request.resume = subscription->bookmark();
  subscription->close();
}

void Shard::arrive(link::Instant now) {
  away_ = false;
  armed = false;
  for (Order& order : trip_) {
    if (order.refusal) order.peer->finish(std::move(*order.refusal), now);
    if (!std::holds_alternative<link::KeyChange>(order.wish)) continue;
    Peer& peer = *order.peer;
    peer.expect_changes(1);
    if (--peer.changes_ordered == 0) peer.keys_held = peer.local.tally.size();
  }
}

std::vector<std::shared_ptr<Peer>> Shard::drop_closed() {
  std::vector<std::shared_ptr<Peer>> moving;
  for (const Order& order : trip_) {
    const auto* const close = std::get_if<Close>(&order.wish);
    if (close == nullptr) continue;
    std::erase(members_, order.peer);
    if (close->moving) moving.push_back(order.peer);
  }
  trip_.clear();
  return moving;
}

}  // namespace fanwire::gateway
