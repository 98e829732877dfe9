#include "journal/recovery.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"

namespace fanwire::journal {
namespace {

void set_aside_tail(const Directory& directory, const Segment& segment, const Mark& mark,
                    const Log& log) {
  log(fmt::format(
      "{}: the journal is torn after sequence {}; what followed is set aside in {}",
      directory.stream(), mark.sequence - 1,
      directory.set_aside_from(segment.number(), offset_of(mark.place), segment.bytes())));
}

void clear_later_segments(const Directory& directory, SegmentNumber last,
                          const std::vector<SegmentNumber>& stranded, const Log& log) {
  for (const SegmentNumber number : stranded) {
    log(fmt::format("{}: a segment after the journal's torn end is set aside in {}",
                    directory.stream(), directory.set_aside(number)));
  }
  bool changed = !stranded.empty();
  for (const SegmentNumber number : directory.segments()) {
    if (number > last) directory.remove_segment(number);
    changed = changed || number > last;
  }
  // Before the end mark, after which one that came back would seem to follow.
  if (changed) directory.flush(directory.fd());
}

/// Why messages that somebody saw may be gone, if they may.
std::string_view cause_of_fork(const Contents& contents, bool torn, const Summary::Run& run) {
  const Summary& summary = contents.summary;
  if (torn) return "the journal is torn";
  if (summary.run && summary.run->boot_id != run.boot_id) {
    return "the machine stopped while the stream was open";
  }
  const bool is_new = segment_of(summary.mark.place) == 0;
  return contents.had_checkpoint || is_new ? "" : "the checkpoint is lost";
}

void face_loss(const Directory& directory, Contents& contents, std::string_view cause,
               const Log& log) {
  // An index can reach the disk before its records.
  directory.remove_indexes_from(segment_of(contents.summary.mark.place));
  if (directory.is_replica()) {
    log(fmt::format("{}: {}, so all from sequence {} on is fetched again", directory.stream(),
                    cause, contents.summary.mark.sequence));
    return;
  }
  const Epoch epoch{base::random_id(), contents.summary.mark.sequence};
  contents.summary.add_epoch(epoch);
  log(fmt::format("{}: {}, so epoch {:016x} begins at sequence {}", directory.stream(), cause,
                  epoch.id, epoch.first_seq));
}

}  // namespace

Recovery recover(SegmentCache& segments, Contents& contents, Summary::Run run,
                 const Original* original, const Log& log) {
  const Directory& directory = segments.directory();
  const Mark mark = contents.summary.mark;
  const SegmentNumber last = segment_of(mark.place);
  if (!contents.had_checkpoint && segment_of(contents.resumed_at) != 0) {
    log(
        fmt::format("{}: the checkpoint is lost, and with it what removed segments held of a "
                    "feed's position and symbols",
                    directory.stream()));
  }
  for (const std::string& name : directory.list()) {
    if (name.ends_with(Directory::draft_suffix)) directory.remove_file(name);
  }
  // Made here, so that subscribers who may not write to the stream's folder can have cursors.
  directory.make_cursors_folder();
  directory.let_group_write(Directory::cursors_folder);

  const bool torn = contents.torn();
  const std::vector<SegmentNumber> stranded = contents.stranded_segments();
  const std::string_view fork = cause_of_fork(contents, torn || !stranded.empty(), run);
  if (!fork.empty()) face_loss(directory, contents, fork, log);
  const bool began_epoch = !fork.empty() && !directory.is_replica();
  if (original != nullptr) {
    contents.summary.follow(*original);
    contents.checkpoint.store_replica_epochs(contents.summary.epochs);
  }

  // The checkpoint before the cut, which would leave no sign that an epoch is due. From here on a
  // missing one means damage, and never just a young stream.
  for (SegmentNumber number = segment_of(contents.resumed_at); number <= last; ++number) {
    const auto segment = Segment::open(directory, number, base::Access::write);
    if (!segment || mark.place == contents.resumed_at) continue;
    segment->flush(
        0, number == last ? std::min(offset_of(mark.place), segment->size()) : segment->size());
  }
  if (segment_of(contents.resumed_at) != last) directory.flush(directory.fd());
  contents.summary.run = std::move(run);
  contents.checkpoint.store(contents.summary, contents.keys);

  clear_later_segments(directory, last, stranded, log);
  const auto segment = Segment::open(directory, last, base::Access::write);
  if (segment && segment->started() && offset_of(mark.place) + sizeof(Record) <= segment->size()) {
    if (torn) set_aside_tail(directory, *segment, mark, log);
    segment->close_at(offset_of(mark.place), mark.sequence, contents.summary.time);
    segment->flush(offset_of(mark.place), segment->size());
    return {segment->header().bytes_until(offset_of(mark.place)), began_epoch};
  }
  if (offset_of(mark.place) != 0) {
    log(fmt::format("{}: {} is damaged or missing, so readers get a gap for it", directory.stream(),
                    directory.path_of(Directory::segment_name(last))));
  }
  return {contents.bytes_at_most(), began_epoch};
}

}  // namespace fanwire::journal
