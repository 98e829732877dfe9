#include "journal/recovery.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace fanwire::journal {
namespace {

std::string cut_name(SegmentNumber number, std::uint32_t offset) {
  return fmt::format("{}-{}-{}.cut", Directory::segment_name(number), offset, std::time(nullptr));
}

void set_aside_tail(const Directory& directory, const Segment& segment, const Mark& mark,
                    const Log& log) {
  const std::uint32_t offset = offset_of(mark.place);
  const std::size_t end = std::max<std::size_t>(directory.end_of_content(segment.number()), offset);
  const std::string name = cut_name(segment.number(), offset);
  directory.replace_file(name, segment.bytes().subspan(offset, end - offset));
  log(fmt::format("{}: the journal is torn after sequence {}; what followed is set aside in {}",
                  directory.stream(), mark.sequence - 1, directory.path_of(name)));
}

void clear_later_segments(const Directory& directory, const Contents& contents, const Log& log) {
  for (const SegmentNumber number : contents.stranded_segments()) {
    const std::string aside = cut_name(number, 0);
    directory.rename_file(Directory::segment_name(number), aside);
    log(fmt::format("{}: a segment after the journal's torn end is set aside in {}",
                    directory.stream(), directory.path_of(aside)));
  }
  for (const SegmentNumber number : directory.segments()) {
    if (number > segment_of(contents.summary.mark.place))
      directory.remove_file(Directory::segment_name(number));
  }
}

/// For a journal whose last segment is gone: no less than any segment that is left has come to.
std::uint64_t bytes_at_most(SegmentCache& segments) {
  std::uint64_t bytes = 0;
  for (const SegmentNumber number : segments.directory().segments()) {
    if (const auto segment = segments.find(number)) bytes = segment->bytes_until(segment->size());
  }
  return bytes;
}

}  // namespace

std::uint64_t recover(SegmentCache& segments, Contents& contents, const Log& log) {
  const Directory& directory = segments.directory();
  const Mark mark = contents.summary.mark;
  const SegmentNumber last = segment_of(mark.place);
  clear_later_segments(directory, contents, log);
  if (!contents.had_checkpoint && segment_of(contents.resumed_at) != 0) {
    log(
        fmt::format("{}: the checkpoint is lost, and with it what removed segments held of a "
                    "feed's position and symbols",
                    directory.stream()));
  }

  std::optional<std::uint64_t> bytes;
  // All that follows the checkpoint is flushed here, since the next one will count on it.
  for (SegmentNumber number = segment_of(contents.resumed_at); number <= last; ++number) {
    const auto segment = Segment::open(directory, number, base::Access::write);
    if (!segment || !segment->started()) continue;
    if (number == last && offset_of(mark.place) + sizeof(Record) <= segment->size()) {
      if (contents.torn()) set_aside_tail(directory, *segment, mark, log);
      segment->close_at(offset_of(mark.place), mark.sequence, contents.summary.time);
      bytes = segment->bytes_until(offset_of(mark.place));
    }
    segment->flush(0, segment->size());
  }
  if (!bytes && last != 0) {
    log(fmt::format("{}: {} is damaged or missing, so readers get a gap for it", directory.stream(),
                    directory.path_of(Directory::segment_name(last))));
  }
  // From here on a missing checkpoint means damage, and never just a young stream.
  if (!contents.had_checkpoint) contents.checkpoint.store(contents.summary, contents.keys);
  return bytes ? *bytes : bytes_at_most(segments);
}

}  // namespace fanwire::journal
