// What the planner remembers of one stream from one decision to the next.
#pragma once

#include "cascade/damper.hpp"
#include "cascade/judge.hpp"

namespace fanwire::cascade {

/// Before planning it says what the stream needs. Afterwards it leads the nodes from the tree that
/// is to the one that was planned: top down, and never to a node that is not ready.
class Keeper {
 public:
  Keeper(std::string stream, const Plan& adopted, const Survey& survey, const Pacing& pacing,
         Log log, Time now);

  [[nodiscard]] Demand assess(const Plan& plan, const Survey& survey, Time now);
  void give_orders(const Plan& plan, const Survey& survey, Time now,
                   std::map<Address, Orders>& orders);

 private:
  struct Moves {
    std::uint64_t id = 0;
    std::vector<Quota> to = {};
  };
  struct Drain {
    Time since;
    Time last_busy;
  };

  /// Notes the relays that have the stream and no place, and returns those not yet to be released.
  std::vector<Address> still_draining(const Plan& plan, const Survey& survey, Time now);
  void move_subscribers(const Plan& plan, const Survey& survey, Time now);

  std::string stream_;
  Pacing pacing_;
  Log log_;
  Damper subscribers_;
  Damper rate_;
  Judge judge_;
  Demand last_known_;  // What the origin said of itself, for while it is away.
  AddressMap<Drain> drains_;
  AddressMap<Moves> moves_;  // Until their nodes have carried them out.
  Time next_round_ = Time::min();
};

}  // namespace fanwire::cascade
