#include "fanout/fanout.hpp"

#include "base/error.hpp"

namespace fanwire::fanout {

Fanout::Fanout(journal::KeyDictionary& dictionary, const journal::Segment& segment,
               const journal::Progress& journal, std::span<journal::LoneMark> progress,
               Options options, const base::Placement& placement) {
  const Ground ground{dictionary, segment, journal, placement, returns_, provisioner_};
  if (options.workers == 0) {
    own_ = std::make_unique<Shard>(ground, progress.front());
    shards_.push_back(own_.get());
  } else {
    workers_.emplace(ground, progress.first(options.workers), options.workers_sleep);
    for (unsigned i = 0; i < options.workers; ++i) shards_.push_back(&workers_->shard(i));
  }
  loads_.resize(shards_.size());
  provide(dictionary);
  provisioner_.start(placement, [this, &dictionary] { provide(dictionary); });
}

void Fanout::provide(journal::KeyDictionary& dictionary) noexcept try {
  const std::uint32_t keys = dictionary.prepare_names();
  for (Shard* shard : shards_) shard->provide(keys);
  dictionary.prepare_table();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): whoever needs it tries again.
}

void Fanout::open(ring::Outlet& outlet) {
  if (free_outlet_numbers_.empty()) {
    if (outlet_numbers_ == subscribers_max) {
      base::fail("the stream has reached its limit of {} pollers", subscribers_max);
    }
    free_outlet_numbers_.push_back(outlet_numbers_++);
  }
  outlet.number = free_outlet_numbers_.back();
  outlet.page->shard = outlet.shard =
      static_cast<std::uint8_t>(std::min_element(loads_.begin(), loads_.end()) - loads_.begin());
  shard_of(outlet).waker().open(outlet);
  free_outlet_numbers_.pop_back();
  ++loads_[outlet.shard];
}

void Fanout::close(const ring::Outlet& outlet) {
  shard_of(outlet).waker().close(outlet);
  free_outlet_numbers_.push_back(outlet.number);
  --loads_[outlet.shard];
}

Identity Fanout::connect(std::uint64_t who, Lease& lease, const Filter& filter) {
  const std::optional<Identity> identity = identities_.issue(who);
  if (!identity) base::fail("the stream has reached its limit of {} subscribers", subscribers_max);
  ++loads_[lease.outlet->shard];
  try {
    shard_of(*lease.outlet).connect(*identity, lease, filter);
  } catch (...) {
    disconnect(*identity, lease, false);
    throw;
  }
  return *identity;
}

void Fanout::disconnect(Identity identity, Lease& lease, bool wanted_everything) {
  shard_of(*lease.outlet).disconnect(identity, lease, wanted_everything);
  identities_.retire(identity);
  --loads_[lease.outlet->shard];
  ++disconnects_;
}

bool Fanout::sweep_some() {
  if (!sweeping_) identities_.sweep_began();
  std::size_t shard = sweeping_.value_or(0);
  if (!shards_[shard]->sweep_some()) ++shard;
  if (shard < shards_.size()) {
    sweeping_ = shard;
    return true;
  }
  identities_.sweep_ended();
  sweeping_.reset();
  return false;
}

void Fanout::add_counters(std::map<std::string, std::uint64_t>& counters) {
  counters["disconnects"] = disconnects_;
  for (Shard* shard : shards_) {
    shard->add_counters(counters);
    if (workers_) counters["workers_overrun"] += shard->overruns();
  }
}

journal::Place Fanout::slowest() noexcept {
  if (workers_) workers_->prompt();
  journal::Place place = std::numeric_limits<journal::Place>::max();
  for (const Shard* shard : shards_) place = std::min(place, shard->progress().place);
  return place;
}

}  // namespace fanwire::fanout
