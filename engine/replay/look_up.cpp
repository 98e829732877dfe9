// A replay publisher's way through the index.
#include <sys/mman.h>

#include <numeric>

#include "journal/indexer.hpp"
#include "journal/latest.hpp"
#include "replay/wanted.hpp"

namespace fanwire::replay {

using journal::Block;
using journal::first_record_offset;
using journal::Found;
using journal::place_at;
using journal::Record;
using journal::segment_of;

namespace {

/// Keeps about the first `count` of the picks from `begin` to `end`, which are in no order, and one
/// at least. Returns the offset before which it has kept them all.
std::uint32_t keep_first(std::vector<std::uint32_t>& picks, std::uint32_t begin, std::uint32_t end,
                         std::size_t count) {
  const auto keep_before = [&](std::uint32_t stop) {
    std::size_t kept = 0;
    for (const std::uint32_t pick : picks) {  // With no branch, as they come in no order.
      picks[kept] = pick;
      kept += pick - begin < stop - begin ? 1 : 0;
    }
    picks.resize(kept);
    return stop;
  };
  keep_before(end);
  if (picks.size() <= count) return end;
  const std::uint32_t first = std::ranges::min(picks);
  return keep_before(first + 1 +
                     static_cast<std::uint32_t>((end - first - 1) * count / picks.size()));
}

}  // namespace

void Publisher::choose_latest() {
  std::vector<std::uint32_t> keys(filter_.ids().begin(), filter_.ids().end());
  if (filter_.everything()) {
    keys.resize(journal_.keys.size());
    std::iota(keys.begin(), keys.end(), 0);
  }
  // A snapshot that resumes chooses as it did at first, so that it knows where it began.
  const bool is_snapshot = bounds_.thinning == Bounds::Thinning::snapshot;
  auto [places, complete] = journal::find_latest(
      journal_.segments, journal_.progress, std::move(keys), is_snapshot ? 0 : place_,
      {bounds_.latest.place, bounds_.until.sequence}, cancelled_);
  const bool knows_its_keys = journal_.progress.leapt_to == 0 ||
                              (filter_.prefixes().empty() && filter_.unseen_count() == 0);
  // With every key found, what came before is not missed, even if retention has removed it.
  if (complete && knows_its_keys && is_snapshot) {
    const journal::Place earliest = places.empty() ? bounds_.latest.place : places.front();
    const journal::SegmentNumber first = segment_of(earliest);
    if (const auto header = journal_.segments.header(first)) {
      place_ = std::max(place_, place_at(first, first_record_offset));
      next_ = std::max(next_, header->first_sequence);
      bounds_.from.place = std::max(bounds_.from.place, earliest);
    }
  }
  latest_ = std::move(places);
}

bool Publisher::look_up(Step& step, std::uint32_t end) {
  constexpr std::int64_t block_cost = 32 << 10;
  constexpr std::int64_t pick_cost = 256;
  if (!step.disk || (filter_.everything() && !latest_) || offset() < scan_until_ ||
      offset() + Block::stretch_bytes_min > end) {
    return false;
  }
  if (!step.index) {
    step.index.emplace(journal_.segments.directory(), segment_->header(), end, *step.disk)
        .resume(bookmark_);
  }
  journal::IndexReader& index = *step.index;
  const bool covered = index.find(offset());
  if (covered) bookmark_ = index.bookmark();
  constexpr std::array<std::uint32_t, 1> keyless{0};
  std::vector<std::uint32_t>& picks = step.picks;
  if (!covered || !index.records(latest_ ? keyless : filter_.ids(), picks))
    return ask_for_index(step, covered, end);

  const Block& block = index.block();
  // Sorting is most of the work, so it is spared what has been passed or would not fit.
  const std::size_t room =
      latest_ ? picks.size() : ring_.free_entries().value_or(0) * ring::Entry::pointers_max;
  const std::uint32_t stop = keep_first(picks, offset(), block.end, room);
  index.put_in_order(picks);
  if (latest_) {
    const auto keyless_count = static_cast<std::ptrdiff_t>(picks.size());
    std::transform(
        std::lower_bound(latest_->begin(), latest_->end(), place_),
        std::lower_bound(latest_->begin(), latest_->end(), place_at(entered_, block.end)),
        std::back_inserter(picks), journal::offset_of);
    std::inplace_merge(picks.begin(), picks.begin() + keyless_count, picks.end());
    picks.erase(std::unique(picks.begin(), picks.end()), picks.end());
  }
  warm_up_picks(step);
  step.budget -= block_cost + pick_cost * static_cast<std::int64_t>(picks.size());
  if (!with_test(step.keys, [&](auto&& wanted) { return take_picks(wanted, picks); })) return true;
  if (stop != block.end) return true;

  const Sequence after =
      block.last.offset == 0 ? 0 : segment_->first_sequence() + block.last.index + 1;
  if (after > bounds_.until.sequence) {
    reach_until();
  } else {
    place_ = place_at(entered_, block.end);
    passed_ = std::max(passed_, after);
    next_ = std::max(next_, after);
  }
  return true;
}

bool Publisher::ask_for_index(Step& step, bool covered, std::uint32_t end) {
  const std::uint32_t scan_until =
      covered ? step.index->block().end : offset() + Block::growing_stretch_bytes_min;
  if (journal_.indexer != nullptr &&
      (covered ? step.index->damaged() : scan_until < end || sealed_end_ != 0)) {
    if (!covered && journal_.indexer->catch_up_if_shared(place_, *step.disk)) {
      step.index.reset();
      return true;
    }
    journal_.indexer->complain(entered_, covered);
  }
  scan_until_ = scan_until;
  return false;
}

// Few picks are fetched page by page, so that a rare key reads little.
void Publisher::warm_up_picks(const Step& step) {
  constexpr std::size_t dense_stride_bytes = 16 << 10;
  const std::vector<std::uint32_t>& picks = step.picks;
  if (picks.empty() || picks.back() < warm_until_) return;
  if (picks.size() * dense_stride_bytes > step.index->block().end - offset()) {
    while (warm_until_ <= picks.back()) warm_up(*step.disk, step.index->block().end);
    return;
  }
  const base::Mapping& mapping = segment_->mapping();
  const auto size_at = [&](std::uint32_t pick) {
    return std::min<std::size_t>(256, segment_->size() - pick);
  };
  // Pages come and go in the journal's order or key by key, so the first speaks for the rest.
  if (mapping.resident(picks.front(), size_at(picks.front()))) return;
  if (step.disk == base::Disk::avoid) throw base::NotInMemory{};
  for (const std::uint32_t pick : picks) mapping.advise(MADV_WILLNEED, pick, size_at(pick));
}

template <class Wanted>
bool Publisher::take_picks(Wanted&& is_wanted, std::span<const std::uint32_t> picks) {
  constexpr std::size_t fetch_ahead = 16;
  const Bytes file = segment_->bytes();
  std::uint32_t count = 0;
  Sequence last_wanted = 0;
  const auto commit = [&] {
    if (count != 0)
      ring_.commit(ring::Kind::pointers, std::exchange(count, 0), entered_, last_wanted);
  };
  for (const std::uint32_t pick : picks.first(std::min(fetch_ahead, picks.size())))
    __builtin_prefetch(file.data() + pick);
  for (std::size_t i = 0; i < picks.size(); ++i) {
    __builtin_prefetch(file.data() + picks[std::min(i + fetch_ahead, picks.size() - 1)]);
    const std::uint32_t pick = picks[i];
    const Record& record = Record::at(file.data() + pick);
    if (journal::examine(file, pick) != Found::record || !Record::is_message(record.head)) {
      // A scan learns the exact range of any damage, and whether a gap is owed.
      commit();
      scan_until_ = pick + 1;
      return false;
    }
    const Sequence sequence = segment_->sequence_at(pick);
    if (sequence >= bounds_.until.sequence) {
      commit();
      reach_until();
      return false;
    }
    if (sequence >= next_ && is_wanted(record, place_at(entered_, pick))) {
      ring_.next().offsets[count++] = pick;
      last_wanted = sequence;
    }
    place_ = place_at(entered_, pick + record.stride());
    passed_ = sequence + 1;
    next_ = std::max(next_, passed_);
    if (count == ring::Entry::pointers_max) {
      commit();
      if (!ring_.has_room(3)) return false;
    }
  }
  commit();
  return true;
}

}  // namespace fanwire::replay
