#pragma once

#include "fanout/workers.hpp"

namespace fanwire::fanout {

/// A stream's fan-out as its threads see it: one shard that the sequencer serves, or one for each
/// worker. All of a poller's subscriptions are in one shard, so that its doorbell has one writer.
class Fanout {
 public:
  struct Options {
    unsigned workers;
    bool workers_sleep;
  };

  /// `segment` holds the tail. `progress` needs room for every shard.
  Fanout(journal::KeyDictionary& dictionary, const journal::Segment& segment,
         const journal::Progress& journal, std::span<journal::LoneMark> progress, Options options,
         const base::Placement& placement);
  ~Fanout() { provisioner_.stop(); }

  /// Null if there are workers.
  [[nodiscard]] Shard* sequencers_shard() const noexcept { return own_.get(); }
  /// For whoever has moved the tail.
  void deliver(journal::Mark tail) noexcept { own_ ? own_->deliver(tail) : workers_->announce(); }
  /// For the sequencer: has another thread make room for more keys.
  void expect_more_keys() noexcept { provisioner_.ask(); }
  /// Whether tables can grow. Only under `ulimit -v` does it cost a system call.
  [[nodiscard]] bool has_headroom() const noexcept {
    return !provisioner_.is_limited() || base::has_address_headroom();
  }

  // For the housekeeper.

  /// Gives the outlet its number and the least loaded shard. Throws Error if there are too many.
  void open(ring::Outlet& outlet);
  void close(const ring::Outlet& outlet);
  /// Takes a slot and enters it under the filter's keys. Throws Error at the subscriber limit.
  [[nodiscard]] Identity connect(std::uint64_t who, Lease& lease, const Filter& filter);
  void disconnect(Identity identity, Lease& lease, bool wanted_everything);
  /// Does part of the periodic sweep. False once it is complete.
  bool sweep_some();
  [[nodiscard]] std::uint64_t disconnects() const noexcept { return disconnects_; }
  void add_counters(std::map<std::string, std::uint64_t>& counters);

  // For any thread.

  [[nodiscard]] Shard& shard_of(const ring::Outlet& outlet) const noexcept {
    return *shards_[outlet.shard];
  }
  /// No shard will read the journal before this. Asking makes idle workers move on.
  [[nodiscard]] journal::Place slowest() noexcept;
  [[nodiscard]] Returns& returns() noexcept { return returns_; }

 private:
  void provide(journal::KeyDictionary& dictionary) noexcept;

  Returns returns_;
  Provisioner provisioner_;
  std::unique_ptr<Shard> own_;
  std::optional<Workers> workers_;
  std::vector<Shard*> shards_;

  std::vector<std::size_t> loads_;  // Each shard's pollers and subscriptions.
  std::uint32_t outlet_numbers_ = 0;
  std::vector<std::uint32_t> free_outlet_numbers_;
  Identities identities_;
  std::optional<std::size_t> sweeping_;  // Which shard.
  std::uint64_t disconnects_ = 0;
};

}  // namespace fanwire::fanout
