#include "client/followers.hpp"

#include "client/session.hpp"

namespace fanwire::client {

using detail::Record;

void Followers::Cohort::enter(std::shared_ptr<journal::Segment> entered,
                              std::uint32_t at) noexcept {
  segment = std::move(entered);
  base = segment->data();
  first_sequence = segment->first_sequence();
  offset = at;
  end = segment->size() - static_cast<std::uint32_t>(sizeof(Record)) + 1;
}

void Followers::join(Reader& reader, Harvest& harvest) {
  const journal::Mark from = reader.bounds.from;
  const Sequence until = reader.bounds.until.sequence;
  auto segment = view_->segments().find(journal::segment_of(from.place));
  if (!segment || journal::offset_of(from.place) + sizeof(Record) > segment->size()) {
    session_.miss_segment(reader, journal::segment_of(from.place), harvest);
    return;
  }
  const auto after = std::partition_point(
      cohorts_.begin(), cohorts_.end(), [&](const Cohort& other) { return other.until <= until; });
  Cohort& cohort = *cohorts_.emplace(after);
  cohort.enter(std::move(segment), journal::offset_of(from.place));
  cohort.next = from.sequence;
  cohort.until = until;
  cohort.gated = reader.gated ? &reader : nullptr;
  cohort.controls = reader.controls;
  cohort.careful = reader.gated || reader.controls || view_->state().synced;
  cohort.members.push_back(&reader);
  cohort.tags.push_back(reader.tag);
  merge_cohorts();
}

void Followers::leave(Reader& reader) {
  for (auto cohort = cohorts_.begin(); cohort != cohorts_.end(); ++cohort) {
    const auto member = std::find(cohort->members.begin(), cohort->members.end(), &reader);
    if (member == cohort->members.end()) continue;
    reader.bounds.from = cohort->mark();
    cohort->tags.erase(cohort->tags.begin() + (member - cohort->members.begin()));
    cohort->members.erase(member);
    if (cohort->members.empty()) cohorts_.erase(cohort);
    return;
  }
}

void Followers::merge_cohorts() {
  for (std::size_t i = cohorts_.size(); i-- > 1;) {
    Cohort& kept = cohorts_[i - 1];
    const Cohort& same = cohorts_[i];
    if (kept.base + kept.offset != same.base + same.offset || kept.until != same.until ||
        kept.controls != same.controls || kept.halted || same.halted || kept.gated != nullptr ||
        same.gated != nullptr) {
      continue;
    }
    kept.members.insert(kept.members.end(), same.members.begin(), same.members.end());
    kept.tags.insert(kept.tags.end(), same.tags.begin(), same.tags.end());
    cohorts_.erase(cohorts_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

template <bool Careful>
[[gnu::always_inline]] inline void Followers::gather_cohort(Cohort& cohort, Harvest& harvest) {
  if (!Careful && cohort.careful) [[unlikely]] {
    return gather_carefully(cohort, harvest);
  }
  std::uint32_t end = cohort.end;
  if (Careful && view_->state().synced) {
    const journal::Place tail = view_->progress().tail.load().place;
    if (cohort.mark().place >= tail) return;
    if (journal::segment_of(tail) == cohort.segment->number()) end = journal::offset_of(tail);
  }
  if (cohort.pace.resting()) [[unlikely]] {
    session_.look_again_soon();
    return;
  }
  const bool ready = (Record::at(cohort.base + cohort.offset).load_head() & Record::committed) != 0;
  const bool busy = std::exchange(cohort.busy, ready);
  if (!ready || cohort.halted) return;

  // After an empty look, one message goes out at once, without a look at the line after it.
  const auto count_max = static_cast<std::uint32_t>(
      std::min<Sequence>(busy ? Harvest::run_max : 1, cohort.until - cohort.next));
  Harvest::Run run =
      Careful && cohort.controls
          ? harvest.walk<true>(cohort.base, cohort.offset, end, count_max, !cohort.at_tail)
          : harvest.walk(cohort.base, cohort.offset, end, count_max, !cohort.at_tail);
  if (run.end >= cohort.end) [[unlikely]] {
    halt(cohort);  // Only damage leads past the room for an end mark. A replay will report it.
    return;
  }
  if (Careful && cohort.gated != nullptr && run.count != 0 && !pass_gate(cohort, run, harvest))
    return;
  cohort.offset = run.end;
  cohort.moved = true;
  cohort.at_tail = run.count < Harvest::run_max;
  if (run.count == 0) [[unlikely]] {
    if (!Careful || run.end < end) pass_event(cohort, harvest);
    return;
  }
  harvest.add({cohort.base, run.offsets, cohort.tags.data(), cohort.first_sequence, view_->names(),
               nullptr, run.count, static_cast<std::uint32_t>(cohort.tags.size())});
  cohort.next += run.count;
  if (cohort.next == cohort.until) [[unlikely]] {
    halt(cohort);
  }
}

void Followers::gather_carefully(Cohort& cohort, Harvest& harvest) {
  if (cohort.gated == nullptr || !cohort.gated->gate->shut(base::SteadyClock::now())) {
    gather_cohort<true>(cohort, harvest);
  }
}

bool Followers::pass_gate(Cohort& cohort, Harvest::Run& run, Harvest& harvest) {
  Reader& reader = *cohort.gated;
  const bool behind = run.count == Harvest::run_max && reader.gate->minds_lag_at(cohort.next) &&
                      reader.is_far_behind(*view_, cohort.next);
  reader.bounds.from = cohort.mark();
  const std::uint32_t admitted = behind ? 0
                                        : reader.admit({cohort.base,
                                                        run.offsets,
                                                        nullptr,
                                                        cohort.first_sequence,
                                                        {},
                                                        nullptr,
                                                        run.count,
                                                        1},
                                                       harvest);
  harvest.unwalk(run.count - admitted);
  if (admitted != run.count) run = {run.offsets, admitted, run.offsets[admitted]};
  if (behind) reader.fall_behind();
  return admitted != 0;
}

void Followers::gather_cohorts(Harvest& harvest) {
  if (cohorts_.size() == 1) [[likely]] {
    if (harvest.has_room()) gather_cohort<false>(cohorts_.front(), harvest);
    return;
  }
  merge_cohorts();
  // Half the harvest at most, and in turns, so that neither rings nor later cohorts starve.
  for (std::size_t left = cohorts_.size(); left != 0 && !harvest.half_full(); --left) {
    first_ %= cohorts_.size();
    gather_cohort<false>(cohorts_[first_++], harvest);
  }
}

void Followers::pass_event(Cohort& cohort, Harvest& harvest) {
  const Record& record = Record::at(cohort.base + cohort.offset);
  const std::uint32_t head = record.load_head();
  if ((head & Record::committed) == 0) return;
  if (cohort.controls ? journal::is_shared(record.kind())
                      : record.kind() == detail::RecordKind::gap) {
    if (cohort.gated != nullptr &&
        !cohort.gated->gate->vouches_for(cohort.mark().place + record.stride())) {
      cohort.gated->gate->ask_for_review();
      return;
    }
    cohort.offset += record.stride();
    for (Reader* member : cohort.members) {
      member->bounds.from = cohort.mark();
      member->tell_record(harvest, record);
    }
    return;
  }
  if (record.kind() == detail::RecordKind::end) {
    const journal::SegmentNumber next = cohort.segment->number() + 1;
    // If this engine did not start the next segment, it has gone, and the monitor will say so.
    if (view_->progress().newest_segment < next) return;
    auto segment = view_->segments().find(next);
    if (!segment) {
      halt(cohort);
      return;
    }
    cohort.enter(std::move(segment), journal::first_record_offset);
  }
  session_.look_again_soon();  // A poller must not take this empty look for a reason to sleep.
}

// The restart's replay says why: the range has ended, or messages are removed or damaged.
void Followers::halt(Cohort& cohort) {
  cohort.halted = true;
  for (Reader* member : cohort.members) session_.restart(*member);
}

void Followers::release() noexcept {
  for (Cohort& cohort : cohorts_) {
    if (!std::exchange(cohort.moved, false)) continue;
    const journal::Mark mark = cohort.mark();
    for (Reader* member : cohort.members) {
      member->passed = mark;
      member->ring.publish_position(mark.sequence);
    }
    cohort.pace.note(cohort.next, cohort.at_tail);
  }
}

}  // namespace fanwire::client
