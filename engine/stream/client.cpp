#include "stream/client.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/error.hpp"
#include "base/headroom.hpp"

namespace fanwire::stream {
namespace {

void expect_two(std::span<base::Fd> descriptors) {
  if (descriptors.size() != 2) base::fail("the request needs 2 descriptors");
}

/// For a poller or a publisher, whose second descriptor the engine keeps.
void admit(std::span<base::Fd> descriptors) {
  expect_two(descriptors);
  // Were it the client's own socket, the engine would never see the client go.
  struct statfs kind {};
  if (fstatfs(descriptors[1].get(), &kind) != 0 || kind.f_type != ANON_INODE_FS_MAGIC)
    base::fail("the request's second descriptor must be an eventfd");
  base::check_descriptor_headroom(descriptors[1], base::Stay::lasting);
  base::check_mapping_headroom();
}

/// Once sealed, the client can no longer take pages away and so make the sequencer fault.
base::Mapping take_memory(const base::Fd& memory, std::size_t size) {
  base::check_shared_memory(memory, size);
  base::Mapping mapping(memory, size, base::Access::write);
  base::forbid_new_writers(memory);
  return mapping;
}

std::uint64_t lag_of(const replay::Subscription& subscription, Sequence fanned_out,
                     Sequence next_sequence) {
  using State = replay::Subscription::State;
  const State state = subscription.state;
  Sequence reached = state == State::live ? fanned_out : next_sequence;
  if (const auto unread = ring::first_unread(subscription.ring)) {
    reached = *unread;
  } else if (state == State::following) {
    reached = subscription.ring.cursors->position;
  } else if (state == State::replay) {
    reached = subscription.replayed_until;
  }
  return next_sequence - std::min(reached, next_sequence);
}

}  // namespace

Client::Client(base::Channel channel, const Services& services)
    : channel_(std::make_shared<base::Channel>(std::move(channel))), services_(services) {}

Client::~Client() {
  channel_->shut_down();
  while (!subscriptions_.empty()) unsubscribe(subscriptions_.begin()->first);
  if (outlet_) {
    services_.scheduler.stop_listening(idle_event_);
    services_.fanout.close(*outlet_);
  }
  if (inlet_ != nullptr) services_.ingress->hang_up(*inlet_);
}

base::Fd Client::attach_poller(const Request& request, std::span<base::Fd> descriptors) {
  admit(descriptors);
  if (outlet_) base::fail("this connection already has a poller");
  base::Fd event;
  base::Fd for_client;
  if ((request.flags & Request::wants_descriptor) != 0) {
    // A client that held the eventfd itself could fill it, and so block the waker.
    event = base::make_eventfd();
    base::Epoll over_event;
    over_event.add(event, base::Epoll::signals);
    for_client = std::move(over_event).release();
  }
  base::Mapping page = take_memory(descriptors[0], sizeof(ring::PollerPage));
  if (!page.populate(base::Access::write, 0, page.size())) base::fail_errno("cannot map a poller");
  auto outlet = std::make_shared<ring::Outlet>(
      std::move(page), (request.flags & Request::sleeps) != 0, std::move(event));
  services_.fanout.open(*outlet);
  outlet_ = std::move(outlet);
  idle_event_ = std::move(descriptors[1]);
  services_.scheduler.listen(*outlet_, idle_event_);
  return for_client;
}

void Client::subscribe(const Request& request, std::span<base::Fd> descriptors) {
  if (!subscriptions_.contains(request.id)) base::check_mapping_headroom();
  unsubscribe(request.id);
  expect_two(descriptors);
  if (!outlet_) base::fail("this connection has no poller");
  if (request.id >= subscribers_max) {
    base::fail("the stream has reached its limit of {} subscribers", subscribers_max);
  }
  base::check_shared_memory(descriptors[1], 0);
  if (descriptors[1].size() > fanout::Filter::encoded_bytes_max) {
    base::fail("the subscription's keys exceed the limit of {} MiB",
               fanout::Filter::encoded_bytes_max >> 20);
  }
  const auto index = static_cast<std::uint16_t>(request.id);
  auto subscription = std::make_shared<replay::Subscription>(
      outlet_, take_memory(descriptors[0], ring::memory_bytes), index, services_.journal,
      fanout::Filter(descriptors[1].read_all(), services_.journal.keys), request.bounds);
  subscription->evict = [channel = channel_] { channel->shut_down(); };

  const fanout::Filter& filter = subscription->publisher.filter();
  SubscriberStat description;
  description.name = request.name.view();
  description.pid = channel_->peer_pid();
  description.keys = filter.key_count();
  description.prefixes = filter.prefixes().size();
  const std::uint64_t who =
      std::hash<std::string>{}(fmt::format("{} {} {}", description.pid, index, description.name));
  subscription->identity = services_.fanout.connect(who, subscription->lease, filter);
  subscriptions_[index] = {subscription, std::move(description)};
  services_.scheduler.add(std::move(subscription));
}

void Client::unsubscribe(std::uint64_t index) {
  const auto held = subscriptions_.find(index);
  if (held == subscriptions_.end()) return;
  std::shared_ptr<replay::Subscription> subscription = std::move(held->second.subscription);
  services_.fanout.disconnect(subscription->identity, subscription->lease,
                              subscription->publisher.filter().everything());
  subscription->publisher.cancel();
  services_.scheduler.remove(subscription->identity);
  subscriptions_.erase(held);
}

bool Client::attach_publisher(const Request& request, std::span<base::Fd> descriptors) {
  admit(descriptors);
  if (const auto& directory = services_.journal.segments.directory(); directory.is_replica()) {
    base::fail("the stream '{}' is a relay's copy here: publish at its origin", directory.stream());
  }
  if (services_.ingress == nullptr) {
    base::fail("the engine that hosts '{}' takes no publishers from other processes",
               services_.journal.segments.directory().stream());
  }
  if (inlet_ != nullptr) base::fail("this connection already has a publisher");
  inlet_ = services_.ingress->attach(request.id, descriptors[0], std::move(descriptors[1]));
  return inlet_ != nullptr;
}

void Client::describe(StreamStat& stat) const {
  if (inlet_ != nullptr) ++stat.publishers;
  for (const auto& [index, held] : subscriptions_) {
    const replay::Subscription& subscription = *held.subscription;
    SubscriberStat& described = stat.subscribers.emplace_back(held.description);
    const auto state = subscription.state.load();
    const bool live = state == replay::Subscription::State::live ||
                      state == replay::Subscription::State::following;
    described.state = live ? "live" : "replay";
    const Sequence fanned_out = services_.fanout.shard_of(*outlet_).progress().sequence;
    described.lag = lag_of(subscription, fanned_out, stat.last_seq + 1);
    described.fallbacks = subscription.fallbacks.value();
  }
}

}  // namespace fanwire::stream
