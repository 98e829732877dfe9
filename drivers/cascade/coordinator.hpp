// All that the elected planner decides. It has no clock or I/O.
#pragma once

#include "cascade/keeper.hpp"

namespace fanwire::cascade {

class Coordinator {
 public:
  /// It carries on from the plans of the planner before it.
  Coordinator(Plans adopted, const Pacing& pacing, Log log);

  /// Call it when the cluster changes, and at every `tick`. The result lasts until the next call.
  const Decisions& decide(const Cluster& cluster, Time now);

 private:
  void hold_unplanned(const Surveys& surveys, Time now, Decisions& next);
  void log_change(const std::string& stream, const Plan& before, const Plan& after) const;

  Pacing pacing_;
  Log log_;
  std::map<std::string, Keeper> keepers_;
  std::map<std::string, Time> unplanned_wanted_at_;
  Decisions decisions_;
};

}  // namespace fanwire::cascade
