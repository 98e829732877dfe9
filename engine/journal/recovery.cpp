#include "journal/recovery.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/error.hpp"

namespace fanwire::journal {
namespace {

std::string cut_name(SegmentNumber number, std::uint32_t offset) {
  return fmt::format("{}-{}-{}.cut", Directory::segment_name(number), offset, std::time(nullptr));
}

void set_aside_tail(const Directory& directory, const Segment& segment, const Mark& mark,
                    const Log& log) {
  const std::uint32_t offset = std::min(offset_of(mark.place), segment.size());
  std::string_view rest = as_text(segment.bytes().subspan(offset));
  rest = rest.substr(0, rest.find_last_not_of('\0') + 1);
  const std::string name = cut_name(segment.number(), offset);
  directory.replace_file(name, as_bytes(rest));
  log(fmt::format("{}: the journal is torn after sequence {}; what followed is set aside in {}",
                  directory.stream(), mark.sequence - 1, directory.path_of(name)));
}

void clear_later_segments(const Directory& directory, SegmentNumber last, const Log& log) {
  for (const SegmentNumber number : directory.segments()) {
    if (number <= last) continue;
    const std::string name = Directory::segment_name(number);
    std::array<std::uint32_t, first_record_offset / 4 + 1> start{};
    const bool readable =
        read(directory.open_file(name, O_RDONLY).get(), &start, sizeof(start)) >= 0;
    if (readable && (start.back() & Record::committed) == 0) {
      directory.remove_file(name);  // It holds no record.
      continue;
    }
    const std::string aside = cut_name(number, 0);
    directory.rename_file(name, aside);
    log(fmt::format("{}: a segment after the journal's torn end is set aside in {}",
                    directory.stream(), directory.path_of(aside)));
  }
}

}  // namespace

std::uint64_t recover(SegmentCache& segments, const Contents& contents, const Log& log) {
  const Directory& directory = segments.directory();
  const Mark mark = contents.summary.mark;
  const SegmentNumber last = segment_of(mark.place);
  clear_later_segments(directory, last, log);

  std::uint64_t bytes = 0;
  // All that follows the checkpoint is flushed here, since the next one will count on it.
  for (SegmentNumber number = segment_of(contents.resumed_at); number <= last; ++number) {
    const auto segment = Segment::open(directory, number, base::Access::write);
    if (!segment) continue;
    if (number == last) {
      if (contents.stop == Summary::Stop::damage) set_aside_tail(directory, *segment, mark, log);
      segment->close_at(offset_of(mark.place), mark.sequence, contents.summary.time);
      bytes = segment->bytes_until(offset_of(mark.place));
    }
    segment->flush(0, segment->size());
  }
  return bytes;
}

}  // namespace fanwire::journal
