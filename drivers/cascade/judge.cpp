#include "cascade/judge.hpp"

#include <algorithm>

namespace fanwire::cascade {
namespace {

constexpr std::string_view not_started = "it has not started to relay";
constexpr std::string_view not_flowing = "it receives nothing, or cannot journal it";
constexpr std::string_view stuck = "its upstream has messages that it does not take";
constexpr std::string_view deserted = "its relays have all left it";
constexpr std::string_view refused = "subscribers that are sent to it do not stay";

/// For each parent with working children, whether any of them uses it.
AddressMap<bool> parents_in_use(const Plan& plan, const Survey& survey) {
  AddressMap<bool> in_use;
  for (const auto& tier : plan.tiers) {
    for (const Member& member : tier) {
      if (!survey.is_ready(member.address)) continue;
      in_use[member.parent] |= survey.at(member.address)->figures().upstream == member.parent;
    }
  }
  return in_use;
}

}  // namespace

Judge::Judge(const Pacing& pacing, const std::vector<Address>& suspects, Time now)
    : pacing_(pacing) {
  for (const Address address : suspects) barred_at_[address] = now - pacing.bar();
}

std::vector<Judge::Verdict> Judge::review(const Plan& plan, const Survey& survey, Time now) {
  std::erase_if(barred_at_,
                [&](const auto& entry) { return now - entry.second > pacing_.bar() * 20; });
  if (survey.origin == nullptr) {
    suspicions_.clear();
    refusals_.clear();
    return {};
  }

  const AddressMap<bool> in_use = parents_in_use(plan, survey);
  // If nothing flows anywhere, the fault is the origin's.
  const bool origin_works =
      !in_use.empty() || survey.at(survey.announcement->address)->figures().subscribers != 0;
  const auto fault_of = [&](const Member& member) -> std::string_view {
    const Carrier* carrier = survey.at(member.address);
    if (carrier == nullptr || carrier->figures().stream_id == 0) {
      // It is given its order only once its parent is ready.
      return member.parent == plan.origin || survey.is_ready(member.parent) ? not_started : "";
    }
    const Figures& figures = carrier->figures();
    if (!survey.is_ready(member.address)) return origin_works || figures.stalled ? not_flowing : "";
    const bool* used = find_in(in_use, member.address);
    if (used != nullptr && !*used) return deserted;
    const Carrier* above = survey.at(figures.upstream);
    return above != nullptr && above->figures().last_sequence > figures.last_sequence ? stuck : "";
  };

  std::vector<Verdict> verdicts;
  AddressMap<Suspicion> lasting;
  for (const auto& tier : plan.tiers) {
    for (const Member& member : tier) {
      const std::string_view reason = fault_of(member);
      if (reason.empty()) continue;
      const Suspicion* known = find_in(suspicions_, member.address);
      const Sequence sequence =
          reason == stuck ? survey.at(member.address)->figures().last_sequence : 0;
      const Time since = known != nullptr && known->reason == reason && known->sequence == sequence
                             ? known->since
                             : now;
      // Starting waits for the disk, and a sequence is reported only once in a lease.
      if (now - since >= pacing_.suspect() * (reason == not_started || reason == stuck ? 2 : 1)) {
        verdicts.push_back({member.address, reason});
      } else {
        lasting[member.address] = {since, reason, sequence};
      }
    }
  }
  suspicions_ = std::move(lasting);
  review_refusals(survey, now, verdicts);
  for (const Verdict& verdict : verdicts) barred_at_[verdict.address] = now;
  return verdicts;
}

void Judge::review_refusals(const Survey& survey, Time now, std::vector<Verdict>& verdicts) {
  constexpr unsigned refusals_max = 3;
  for (auto entry = refusals_.begin(); entry != refusals_.end();) {
    auto& [address, refusals] = *entry;
    const Carrier* carrier = survey.at(address);
    if (carrier != nullptr && carrier->figures().subscribers == 0) refusals.last_empty = now;
    const bool guilty = carrier != nullptr && refusals.count >= refusals_max;
    if (guilty) verdicts.push_back({address, refused});
    const bool settled =
        now - std::min(refusals.last_empty, refusals.last_sent) > pacing_.lease * 2;
    entry = guilty || settled || carrier == nullptr ? refusals_.erase(entry) : std::next(entry);
  }
}

void Judge::note_sent(Address relay, const Survey& survey, Time now) {
  const Carrier* carrier = survey.at(relay);
  if (carrier == nullptr || carrier->figures().subscribers != 0) return;
  Refusals& refusals = refusals_[relay];
  if (refusals.last_sent != now) ++refusals.count;
  refusals.last_sent = refusals.last_empty = now;
}

void Judge::add_trust(AddressMap<Standing>& standings, Time now) const {
  for (const auto& [address, at] : barred_at_) {
    standings[address].trust =
        now - at < pacing_.bar() ? Standing::Trust::barred : Standing::Trust::doubted;
  }
}

}  // namespace fanwire::cascade
