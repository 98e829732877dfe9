#include "journal/replica.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/error.hpp"
#include "journal/contents.hpp"
#include "journal/epochs.hpp"
#include "journal/scan.hpp"

namespace fanwire::journal {
namespace {

constexpr const char* damage_file = "damaged";

/// The sequence at which each such leap landed.
std::vector<Sequence> damage_leapt(const Directory& directory) {
  const base::Fd file = directory.open_file(damage_file, O_RDONLY);
  std::vector<Sequence> ends(file ? file.size() / sizeof(Sequence) : 0);
  if (!ends.empty() && !file.read_at(0, std::as_writable_bytes(std::span(ends)))) ends.clear();
  return ends;
}

/// Readers then give damage as the cause of the hole.
void note_leap(const Directory& directory, const Original& original) {
  constexpr std::size_t leaps_max = 1024;
  if (original.leap_cause != Gap::Cause::damaged) return;
  std::vector<Sequence> ends = damage_leapt(directory);
  if (ends.size() >= leaps_max) ends.erase(ends.begin());
  ends.push_back(original.first_seq);
  directory.replace_file(damage_file, std::as_bytes(std::span(ends)));
}

/// Moves the summary back to just after the last message before `fork`. Returns that one's segment.
std::shared_ptr<Segment> rewind(SegmentCache& segments, Summary& summary, Sequence fork) {
  const std::vector<SegmentNumber> numbers = segments.directory().segments();
  const Place tail = summary.mark.place;
  summary.forget_sources();
  summary.leapt_to = std::min(summary.leapt_to, fork);
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    auto segment = *number <= segment_of(tail) ? segments.find(*number) : nullptr;
    if (!segment || segment->first_sequence() >= fork) continue;
    Mark cut = summary.mark = {place_at(*number, first_record_offset), segment->first_sequence()};
    summary.time = segment->header().time_before;
    const auto on_record = [&](const Record& record, std::uint32_t offset) {
      const Sequence sequence = segment->sequence_at(offset);
      if (sequence < fork && Record::is_message(record.head))
        cut = {place_at(*number, offset + record.stride()), sequence + 1};
      return sequence < fork;
    };
    scan(*segment, first_record_offset, segments.end_of(*segment, tail), on_record,
         [](std::uint32_t) {});
    summary.advance(segments, cut.place, nullptr);
    summary.mark = cut;
    return segment;
  }
  summary.mark = {place_at(numbers.empty() ? 0 : numbers.front() - 1, 0), fork};
  summary.time = 0;
  return nullptr;
}

// In a new file, as subscribers may still be reading past the cut in the old one.
void end_early(const Directory& directory, const Segment& segment, const Summary& summary) {
  const std::uint32_t offset = offset_of(summary.mark.place);
  std::vector<std::byte> kept(segment.data(), segment.data() + offset);
  kept.resize(offset + sizeof(Record));
  Control{RecordKind::end}.write(
      &kept[offset], static_cast<std::uint32_t>(summary.mark.sequence - segment.first_sequence()),
      summary.time, 0);
  directory.set_aside_from(segment.number(), offset, segment.bytes());
  directory.replace_file(Directory::segment_name(segment.number()), kept);
}

}  // namespace

Kinship compare(std::uint64_t stream_id, std::span<const Epoch> epochs, const Original& original) {
  const std::span<const Epoch> theirs = original.epochs;
  const auto shared =
      std::find_first_of(epochs.rbegin(), epochs.rend(), theirs.begin(), theirs.end());
  if (stream_id != original.stream_id || shared == epochs.rend()) return {Kinship::Kind::unrelated};
  const std::span only_ours(shared.base(), epochs.end());
  const std::span only_theirs(std::ranges::find(theirs, *shared) + 1, theirs.end());
  if (only_theirs.empty()) return {only_ours.empty() ? Kinship::Kind::same : Kinship::Kind::stale};
  Sequence fork = never;
  for (const Epoch& epoch : only_ours) fork = std::min(fork, epoch.first_seq);
  for (const Epoch& epoch : only_theirs) fork = std::min(fork, epoch.first_seq);
  return {Kinship::Kind::forked, std::max<Sequence>(fork, 1)};
}

bool has_leapt_damage(const Directory& directory, Sequence after, Sequence until) {
  return directory.is_replica() && std::ranges::any_of(damage_leapt(directory), [&](Sequence end) {
           return after < end && end <= until;
         });
}

void cut_back_to(const Directory& directory, const Original& original, const Log& log) {
  if (directory.stream_id() == original.stream_id && directory.is_blank()) return;
  SegmentCache segments(directory);
  Contents contents(segments);
  Summary& summary = contents.summary;
  const auto [kind, fork] = compare(directory.stream_id(), summary.epochs, original);
  if (kind == Kinship::Kind::unrelated || kind == Kinship::Kind::stale) {
    base::fail("the replica '{}' cannot follow {}", directory.stream(),
               kind == Kinship::Kind::stale ? "a copy that lacks its last epoch"
                                            : "another stream, or one that was created again");
  }
  note_leap(directory, original);
  // Even at the fork itself, as the origin may have lost the control records that stood there.
  const Sequence end = summary.mark.sequence;
  if (kind == Kinship::Kind::same || end < fork) return;

  contents.flush_since(contents.resumed_at);
  const auto last = rewind(segments, summary, fork);
  contents.checkpoint.store(summary, contents.keys);
  directory.remove_indexes_from(segment_of(summary.mark.place));
  // From the end, so that what is left at any moment has no hole.
  for (auto numbers = directory.segments();
       !numbers.empty() && numbers.back() > segment_of(summary.mark.place); numbers.pop_back()) {
    if (directory.end_of_content(numbers.back()) > first_record_offset) {
      directory.set_aside(numbers.back());
    } else {
      directory.remove_segment(numbers.back());
    }
    directory.flush(directory.fd());
  }
  if (last) end_early(directory, *last, summary);
  if (end == fork) return;
  log(fmt::format("{}: the origin has forked at sequence {}, so {} to {} are set aside in {}",
                  directory.stream(), fork, fork, end - 1, directory.path_of("*.cut")));
}

}  // namespace fanwire::journal
