#include "journal/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.hpp"

namespace fanwire::journal {
namespace {

/// The page cache keeps each write in one folio, where the file system has large ones. Those of
/// this size take a third of the time of single pages to prepare and flush, and a lone record's
/// flush takes no longer.
void cache_in_runs(const base::Fd& file, std::size_t size) {
  static const std::array<std::byte, 32 << 10> zeros{};
  for (std::size_t at = 0; at + zeros.size() <= size; at += zeros.size()) {
    file.write_at(at, zeros, "the journal");
  }
}

}  // namespace

Segment::Segment(SegmentNumber number, base::Fd file, base::Access access, Pages pages)
    : number_(number), mapping_(file, file.size(), access) {
  mapping_.advise(pages == Pages::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE, 0, mapping_.size());
  if (access == base::Access::write) file_ = std::move(file);
}

std::shared_ptr<Segment> Segment::prepare(
    const Directory& directory, SegmentNumber number, std::size_t size, Pages pages,
    const std::function<void(const std::shared_ptr<Segment>&)>& on_mapped,
    const std::atomic<bool>& abandoned) {
  const std::string draft = "segment.new";
  directory.remove_file(draft);
  try {
    base::Fd file = directory.open_file(draft, O_RDWR | O_CREAT | O_EXCL);
    // An attempt that must fail would meanwhile take the little that is left from others.
    const std::filesystem::space_info space = directory.space();
    errno = space.capacity != 0 && space.free < size
                ? ENOSPC
                : posix_fallocate(file.get(), 0, static_cast<off_t>(size));
    if (errno != 0) base::fail_errno("cannot reserve {} bytes for the journal", size);
    if (pages == Pages::small) cache_in_runs(file, size);
    auto segment = std::make_shared<Segment>(number, std::move(file), base::Access::write, pages);
    // Reading ahead would only zero pages before the loop gets to them.
    segment->mapping_.advise(MADV_RANDOM, 0, size);
    on_mapped(segment);
    for (std::size_t at = 0; at < size && !abandoned; at += base::huge_page_bytes) {
      const std::size_t step = std::min(base::huge_page_bytes, size - at);
      if (segment->mapping_.populate(base::Access::write, at, step)) continue;
      if (errno == EFAULT) errno = ENOSPC;  // What would have been SIGBUS.
      base::fail_errno("cannot prepare {}", directory.path_of(Directory::segment_name(number)));
    }
    segment->mapping_.as<SegmentHeader>()->signature = directory.signature_of(number);
    directory.rename_file(draft, Directory::segment_name(number));
    return segment;
  } catch (...) {
    directory.remove_file(draft);
    throw;
  }
}

std::shared_ptr<Segment> Segment::open(const Directory& directory, SegmentNumber number,
                                       base::Access access) {
  base::Fd file = directory.open_file(Directory::segment_name(number),
                                      access == base::Access::write ? O_RDWR : O_RDONLY);
  if (!file || file.size() < first_record_offset || file.size() > segment_bytes_max) return nullptr;
  auto segment = std::make_shared<Segment>(number, std::move(file), access);
  return segment->header().signature == directory.signature_of(number) ? segment : nullptr;
}

bool Segment::blank() const noexcept {
  // order(start): pairs with `start`, so the rest of the header is there.
  return __atomic_load_n(&header().first_sequence, __ATOMIC_ACQUIRE) == 0;
}

bool Segment::started() const noexcept {
  return !blank() && header().crc == header().expected_crc();
}

void Segment::make_way_for_huge_pages(const Directory& directory, std::uint32_t from,
                                      std::uint32_t to) const {
  constexpr std::uint32_t window = base::huge_page_bytes;
  // Only speed is at stake, so a failure is no fault.
  const base::Fd file(
      openat(directory.fd().get(), Directory::segment_name(number_).c_str(), O_RDONLY | O_CLOEXEC));
  for (std::uint32_t at = from - from % window; at + window <= to; at += window) {
    if (mapping_.resident(at, window)) continue;
    mapping_.advise(MADV_DONTNEED, at, window);  // The kernel keeps what is mapped.
    posix_fadvise(file.get(), at, window, POSIX_FADV_DONTNEED);
  }
}

void Segment::start(Sequence first_sequence, std::uint64_t bytes_before,
                    TimeNs time_before) noexcept {
  auto& stored = *mapping_.as<SegmentHeader>();
  stored.bytes_before = bytes_before;
  stored.time_before = time_before;
  stored.crc =
      SegmentHeader{stored.signature, first_sequence, bytes_before, time_before, 0}.expected_crc();
  // order(start): last, so that a kill leaves the segment either blank or whole.
  __atomic_store_n(&stored.first_sequence, first_sequence, __ATOMIC_RELEASE);
}

void Segment::write_end_mark(std::uint32_t offset, Sequence next_sequence, TimeNs time) noexcept {
  Control{RecordKind::end}.write(data() + offset, index_of(next_sequence), time, Record::committed);
  detail::commit_record(data() + offset);
}

void Segment::close_at(std::uint32_t offset, Sequence next_sequence, TimeNs time) {
  const bool marked =
      examine(bytes(), offset) == Found::record && record(offset).kind() == RecordKind::end;
  if (!marked) {
    // Not through the mapping, where the rest of a huge page may be a hole, and a full disk SIGBUS.
    // The byte with the committed bit goes last, as a subscriber may be watching it.
    alignas(Record) std::array<std::byte, sizeof(Record)> mark{};
    Control{RecordKind::end}.write(mark.data(), index_of(next_sequence), time, Record::committed);
    file_.write_at(offset, mark, "the journal's end");
    detail::commit_record(mark.data());
    file_.write_at(offset + 3, Bytes(mark).subspan(3, 1), "the journal's end");
  }
  free_from(offset + sizeof(Record));
}

void Segment::free_from(std::size_t end) const noexcept {
  if (end < size()) {
    // Only space is at stake, so a file system that cannot do it is no fault.
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(end),
              static_cast<off_t>(size() - end));
  }
}

void Segment::begin_flush() const noexcept {
  const std::size_t end = header().end_before(next.load()->header());
  // Only one that ended early has whole huge pages to spare.
  free_from((end / base::huge_page_bytes + 1) * base::huge_page_bytes);
  sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void Segment::flush(std::uint32_t from, std::uint32_t to) const {
  // By range: fdatasync would also write out, and write-protect, every prepared page.
  from -= from % static_cast<std::uint32_t>(base::page_bytes);
  if (to > from && msync(data() + from, to - from, MS_SYNC) != 0) {
    base::fail_errno("cannot flush {}", Directory::segment_name(number_));
  }
}

}  // namespace fanwire::journal
