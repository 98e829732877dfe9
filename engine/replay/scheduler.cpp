#include "replay/scheduler.hpp"

#include "base/error.hpp"
#include "journal/indexer.hpp"

namespace fanwire::replay {

using fanout::Identity;
using Outcome = Publisher::Outcome;
using State = Subscription::State;

Scheduler::Scheduler(Journal journal, fanout::Fanout& fanout, const base::Placement& placement,
                     Log log)
    : journal_(journal), fanout_(fanout), log_(std::move(log)), cold_worker_(placement) {
  epoll_.add(fanout_.returns().event, base::Epoll::signals, own_token);
  thread_ = placement.start("fw-replay", [this] { run(); });
}

Scheduler::~Scheduler() {
  stopping_ = true;
  base::signal_eventfd(fanout_.returns().event);
  thread_.join();
}

void Scheduler::listen(const ring::Outlet& outlet, const base::Fd& idle) {
  epoll_.add(idle, base::Epoll::signals, outlet.number);
}

void Scheduler::post(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  base::signal_eventfd(fanout_.returns().event);
}

void Scheduler::add(std::shared_ptr<Subscription> subscription) {
  post([this, subscription = std::move(subscription)] {
    by_slot_[slot_of(subscription->identity)] = subscription;
    runnable_.push_back(subscription->identity);
  });
}

void Scheduler::remove(Identity identity) {
  post([this, identity] {
    if (const Subscription* subscription = find(identity)) {
      parked_.erase({subscription->outlet->number, identity});
      by_slot_.erase(slot_of(identity));
    }
  });
}

Subscription* Scheduler::find(Identity identity) const {
  const auto found = by_slot_.find(slot_of(identity));
  return found != by_slot_.end() && found->second->identity == identity ? found->second.get()
                                                                        : nullptr;
}

void Scheduler::run() {
  while (!stopping_) {
    collect_work(runnable_.empty() ? -1 : 0);
    if (runnable_.empty()) continue;
    Subscription* const subscription = find(runnable_.front());
    runnable_.pop_front();
    if (subscription != nullptr) take_turn(*subscription);
  }
}

void Scheduler::collect_work(int timeout_ms) {
  for (const epoll_event& event : epoll_.wait(timeout_ms)) {
    if (event.data.u64 != own_token) {
      const auto outlet = static_cast<std::uint32_t>(event.data.u64);
      for (auto at = parked_.lower_bound({outlet, Identity::none});
           at != parked_.end() && at->first == outlet;) {
        // The consumer cleared the word of the ring that it meant.
        const bool notified = !find(at->second)->ring.cursors->producer_park.parked();
        if (notified) runnable_.push_back(at->second);
        at = notified ? parked_.erase(at) : std::next(at);
      }
      continue;
    }
    std::vector<std::function<void()>> tasks;
    {
      const std::scoped_lock lock(mutex_);
      tasks.swap(tasks_);
    }
    for (const auto& task : tasks) task();
    for (const Identity identity : std::exchange(ahead_of_workers_, {}))
      runnable_.push_back(identity);
    fanout_.returns().slots.drain([this](std::uint32_t slot) { take_back(slot); });
  }
}

void Scheduler::take_back(std::uint32_t slot) {
  const auto found = by_slot_.find(slot);
  // order(lease): pairs with Dispatcher::hand_back.
  if (found == by_slot_.end() ||
      !found->second->lease.returned.exchange(false, std::memory_order_acquire)) {
    return;
  }
  Subscription& subscription = *found->second;
  subscription.publisher.resume(subscription.lease.resume);
  subscription.replayed_until = subscription.publisher.next_sequence();
  if (subscription.state.exchange(State::replay) == State::live) subscription.fallbacks.add();
  runnable_.push_back(subscription.identity);
}

void Scheduler::take_turn(Subscription& subscription) {
  fanout::Lease& lease = subscription.lease;
  if (!lease.ring.free_entries()) {
    evictions_.add();
    subscription.evict();
    return;
  }
  const std::uint32_t written_before = lease.ring.written();
  std::uint32_t written = written_before;
  const Outcome outcome = advance(subscription, written);
  subscription.replayed_until = subscription.publisher.next_sequence();
  if (written != written_before) announce(subscription, written);
  if (const auto place = journal_.indexer->take_demand())
    cold_worker_.post([this, place](KeySet&) { journal_.indexer->catch_up(*place); });

  switch (outcome) {
    case Outcome::more:
      runnable_.push_back(subscription.identity);
      return;
    case Outcome::cold:
      cold_worker_.post([this, held = by_slot_.at(slot_of(subscription.identity))](KeySet& set) {
        take_cold_turn(held, set);
      });
      return;
    case Outcome::ring_full:
      park(subscription);
      return;
    case Outcome::finished:
      subscription.state = State::finished;
      [[fallthrough]];
    case Outcome::at_tail:
      subscription.publisher.rest();
  }
}

void Scheduler::announce(const Subscription& subscription, std::uint32_t written) {
  const fanout::Lease& lease = subscription.lease;
  lease.outlet->replay_bell.ring(lease.bell_index, written);
  lease.outlet->page->park.fence_and_wake(lease.outlet->event);
}

// On the cold worker's thread, which has the ring until it posts the subscription back.
void Scheduler::take_cold_turn(const std::shared_ptr<Subscription>& subscription, KeySet& key_set) {
  Outcome outcome = Outcome::finished;
  try {
    const journal::Mark tail = journal_.progress.tail.load();
    KeySet::Turn keys = subscription->publisher.begin_turn(key_set);
    outcome = subscription->publisher.step(keys, tail, base::Disk::wait);
  } catch (const std::exception& error) {
    report_failure(*subscription, error);
  }
  post([this, subscription, outcome] {
    if (find(subscription->identity) == nullptr) return;
    announce(*subscription, subscription->lease.ring.written());
    if (outcome != Outcome::finished) return runnable_.push_back(subscription->identity);
    subscription->state = State::finished;
    subscription->publisher.rest();
  });
}

void Scheduler::report_failure(Subscription& subscription, const std::exception& error) {
  log_(
      fmt::format("{}: a replay failed: {}", journal_.segments.directory().stream(), error.what()));
  ring::Producer& ring = subscription.lease.ring;
  if (ring.has_room())
    ring.commit_event(ring::Kind::failed, 0, subscription.publisher.next_sequence());
}

Outcome Scheduler::advance(Subscription& subscription, std::uint32_t& written) {
  Publisher& publisher = subscription.publisher;
  ring::Producer& ring = subscription.lease.ring;
  Outcome outcome = Outcome::finished;
  try {
    // In this order, so that the turn knows every key before the tail, as the index needs.
    const journal::Mark tail = journal_.progress.tail.load();
    KeySet::Turn keys = publisher.begin_turn(key_set_);
    outcome = publisher.step(keys, tail, base::Disk::avoid);
    if (outcome == Outcome::at_tail) {
      if (publisher.filter().everything() && publisher.has_begun(tail)) {
        ring.commit_event(ring::Kind::follow, tail.place, tail.sequence);
        subscription.state = State::following;
      } else if (!ring.has_room(ring::notify_every)) {
        outcome = Outcome::ring_full;  // The sequencer would only hand it straight back.
      } else if (fanout_.shard_of(*subscription.outlet).lags()) {
        // Its worker could not take the ring yet, and every other replay would wait for the answer.
        ahead_of_workers_.push_back(subscription.identity);
      } else {
        return hand_over(subscription, keys, written);
      }
    }
  } catch (const std::exception& error) {
    report_failure(subscription, error);
    outcome = Outcome::finished;
  }
  written = ring.written();
  return outcome;
}

// The sequencer may have moved on since, and it will not wait. So it replays that remainder itself,
// if it is small, and takes the ring at the very record where it stands. So does a worker; one that
// is behind the replay takes nothing yet.
Outcome Scheduler::hand_over(Subscription& subscription, KeySet::Turn& keys,
                             std::uint32_t& written) {
  Publisher& publisher = subscription.publisher;
  ring::Producer& ring = subscription.lease.ring;
  // Only now, as a short replay needs a page or two, and one that wants everything no more later.
  if (!publisher.filter().everything() && !std::exchange(subscription.populated, true) &&
      !subscription.memory.populate(base::Access::write, 0, ring::memory_bytes)) {
    base::fail_errno("cannot map a ring");
  }
  Outcome outcome = Outcome::finished;
  fanout_.shard_of(*subscription.outlet).with_dispatcher([&](fanout::Dispatcher& dispatcher) {
    if (!dispatcher.slots().holds(subscription.identity)) return;
    const journal::Mark position = dispatcher.position();
    outcome = publisher.last_step(keys, position);
    const bool begun = publisher.has_begun(position);
    if (outcome == Outcome::at_tail && begun && publisher.filter().everything()) {
      outcome = Outcome::more;
    }
    const bool adopt = outcome == Outcome::at_tail;
    if (adopt && begun && !std::exchange(subscription.told_caught_up, true)) {
      ring.commit_event(ring::Kind::caught_up, position.place, position.sequence);
    }
    written = ring.written();
    if (!adopt) return;
    if (begun) subscription.state = State::live;
    dispatcher.adopt(subscription.identity, begun,
                     begun ? publisher.bounds().until.sequence : publisher.next_sequence());
  });
  return outcome;
}

void Scheduler::park(Subscription& subscription) {
  if (!subscription.lease.ring.park()) {
    runnable_.push_back(subscription.identity);
    return;
  }
  subscription.publisher.rest();
  parked_.emplace(subscription.outlet->number, subscription.identity);
  parks_.add();
}

}  // namespace fanwire::replay
