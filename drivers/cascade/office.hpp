#pragma once

#include "cascade/coordinator.hpp"
#include "cascade/mirror.hpp"
#include "cascade/shelf.hpp"

namespace fanwire::cascade {

/// One term of the elected planner: it runs a Coordinator on what etcd holds, and stores what that
/// decides. Each write holds only if the election's key is still of this term, so a planner that
/// was deposed without knowing it changes nothing.
class Office {
 public:
  /// `term` is the revision at which it won keys::planner.
  Office(const Etcd& etcd, Revision term, const Pacing& pacing, Log log);

  [[nodiscard]] Revision term() const noexcept { return term_; }

 private:
  void run(const std::stop_token& stop);
  void note(const std::string& key, const std::optional<Etcd::Entry>& entry);
  /// False if it was deposed.
  bool store(const Decisions& decisions);

  Etcd etcd_;
  Revision term_;
  Pacing pacing_;
  Log log_;
  Cluster cluster_;
  Shelf<std::string, Plan> plans_{keys::plans};
  Shelf<Address, Orders> orders_{keys::orders};
  Shelf<std::string, Entrances> entrances_{keys::entrances};
  Bell bell_;
  Mirror mirror_;
  std::jthread thread_;
};

/// Brings `cluster` up to date with one key, if that is a node's. Throws Error if it is malformed.
void update(Cluster& cluster, const std::string& key, const std::optional<Etcd::Entry>& entry);

}  // namespace fanwire::cascade
