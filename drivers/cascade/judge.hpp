// Finding relays that keep their leases but forward nothing.
#pragma once

#include "cascade/pacing.hpp"
#include "cascade/planner.hpp"
#include "cascade/survey.hpp"

namespace fanwire::cascade {

/// For one stream. A relay may believe that all is well, so its children's behaviour counts too.
class Judge {
 public:
  struct Verdict {
    Address address;
    std::string_view reason;
  };

  /// Those that an earlier planner suspected start as doubted.
  Judge(const Pacing& pacing, const std::vector<Address>& suspects, Time now);

  /// Bars the members of `plan` that have failed for long enough, and returns them.
  std::vector<Verdict> review(const Plan& plan, const Survey& survey, Time now);

  /// Subscribers were sent to this relay of the last tier.
  void note_sent(Address relay, const Survey& survey, Time now);

  void add_trust(AddressMap<Standing>& standings, Time now) const;

 private:
  struct Suspicion {
    Time since;
    std::string_view reason;
    Sequence sequence;  // At which it seems stuck.
  };
  /// Rounds of subscribers that did not stay.
  struct Refusals {
    unsigned count = 0;
    Time last_empty = {};
    Time last_sent = {};
  };

  void review_refusals(const Survey& survey, Time now, std::vector<Verdict>& verdicts);

  Pacing pacing_;
  AddressMap<Suspicion> suspicions_;
  AddressMap<Refusals> refusals_;
  AddressMap<Time> barred_at_;
};

}  // namespace fanwire::cascade
