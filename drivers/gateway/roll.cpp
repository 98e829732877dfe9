#include "gateway/roll.hpp"

#include <fmt/core.h>

namespace fanwire::gateway {
namespace {

constexpr const char* prefix = "link_";

std::uint64_t lag_of(const ReceiverFigures& figures, Sequence last) {
  const Sequence from = figures.behind_from.value();
  return from == 0 || from > last ? 0 : last + 1 - from;
}

}  // namespace

Roll::Roll(std::shared_ptr<const DoorFigures> door) : door_(std::move(door)) {
  ReceiverFigures().sender.add_to(of_those_gone_, prefix);
}

std::string Roll::enter(Entry entry) {
  const std::scoped_lock lock(mutex_);
  return entries_.emplace(fmt::format("link:{}", ++entered_), std::move(entry)).first->first;
}

void Roll::leave(const std::string& local_name) {
  const std::scoped_lock lock(mutex_);
  if (const auto gone = entries_.extract(local_name)) {
    gone.mapped().figures->sender.add_to(of_those_gone_, prefix);
  }
}

Load Roll::load(Sequence last) {
  const std::scoped_lock lock(mutex_);
  Load load{.bytes_sent = of_those_gone_[std::string(prefix) + sender_fields.front().first]};
  for (const auto& [local_name, entry] : entries_) {
    load.bytes_sent += entry.figures->sender.front();
    if (!entry.figures->staying) continue;
    ++(entry.relay ? load.relays : load.subscribers);
    load.lag_max = std::max(load.lag_max, lag_of(*entry.figures, last));
  }
  return load;
}

void Roll::amend(StreamStat& stat) {
  std::map<std::string, std::uint64_t>& counters = stat.counters;
  door_->acceptor.add_to(counters, prefix);
  counters["link_refusals"] = door_->refusals.value();
  counters["link_unsent"] = door_->unsent.value();
  counters["link_redirects"] = redirects.value();
  counters["link_subscribers"] = counters["link_relays"] = 0;

  const std::scoped_lock lock(mutex_);
  for (const auto& [name, value] : of_those_gone_) counters[name] += value;
  for (const auto& [local_name, entry] : entries_) {
    entry.figures->sender.add_to(counters, prefix);
    ++counters[entry.relay ? "link_relays" : "link_subscribers"];
  }
  for (SubscriberStat& subscriber : stat.subscribers) {
    const auto found = entries_.find(subscriber.name);
    if (found == entries_.end() || subscriber.pid != getpid()) continue;
    const auto& [name, address, relay, figures] = found->second;
    subscriber.name = name;
    subscriber.address = to_string(address);
    subscriber.lag = std::max(subscriber.lag, lag_of(*figures, stat.last_seq));
    subscriber.counters = {{"relay", relay ? 1 : 0},
                           {"round_trip_ns", figures->round_trip_ns.value()},
                           {"window_bytes", figures->window_bytes.value()}};
    figures->sender.add_to(subscriber.counters);
  }
}

}  // namespace fanwire::gateway
