// One mapped file of the journal.
#pragma once

#include <atomic>
#include <memory>

#include "base/mapping.hpp"
#include "journal/directory.hpp"

namespace fanwire::journal {

class Segment {
 public:
  /// Huge pages spare the writer faults, but each flush writes whole ones.
  enum class Pages : std::uint8_t { huge, small };

  /// Makes a new file whose blocks are allocated and whose pages are mapped for writing, so that
  /// appending can neither fault nor meet a full disk. Throws base::SystemError.
  /// `on_mapped` gets it before the slow part, which is taking its page faults. Once
  /// `abandoned` is set it takes no more, and the segment is fit only to be removed.
  static std::shared_ptr<Segment> prepare(
      const Directory& directory, SegmentNumber number, std::size_t size, Pages pages,
      const std::function<void(const std::shared_ptr<Segment>&)>& on_mapped,
      const std::atomic<bool>& abandoned);
  /// Null if the file is missing, or is not that segment of this stream.
  static std::shared_ptr<Segment> open(const Directory& directory, SegmentNumber number,
                                       base::Access access = base::Access::read);

  Segment(SegmentNumber number, base::Fd file, base::Access access, Pages pages = Pages::huge);

  [[nodiscard]] SegmentNumber number() const noexcept { return number_; }
  [[nodiscard]] std::byte* data() const noexcept { return mapping_.data(); }
  [[nodiscard]] std::uint32_t size() const noexcept {
    return static_cast<std::uint32_t>(mapping_.size());
  }
  [[nodiscard]] Bytes bytes() const noexcept { return {data(), size()}; }
  [[nodiscard]] const Record& record(std::uint32_t offset) const noexcept {
    return Record::at(data() + offset);
  }
  [[nodiscard]] const base::Mapping& mapping() const noexcept { return mapping_; }

  /// True once the writer has come to it, if its header is sound.
  [[nodiscard]] bool started() const noexcept;
  /// True if the writer has not come to it.
  [[nodiscard]] bool blank() const noexcept;
  [[nodiscard]] const SegmentHeader& header() const noexcept {
    return *mapping_.as<SegmentHeader>();
  }
  [[nodiscard]] Sequence first_sequence() const noexcept { return header().first_sequence; }
  [[nodiscard]] Sequence sequence_at(std::uint32_t offset) const noexcept {
    return first_sequence() + record(offset).index;
  }

  /// Before a dense read of a cold range: drops the single pages that a rare key's replay has left
  /// in it. Each would keep a huge page out, and so slow every later reader.
  void make_way_for_huge_pages(const Directory& directory, std::uint32_t from,
                               std::uint32_t to) const;

  // For the writer and its helpers.

  void start(Sequence first_sequence, std::uint64_t bytes_before, TimeNs time_before) noexcept;
  void write_end_mark(std::uint32_t offset, Sequence next_sequence, TimeNs time) noexcept;
  /// Writes the end mark and frees the disk after it. The file keeps its size, as readers map it.
  void close_at(std::uint32_t offset, Sequence next_sequence, TimeNs time);
  /// For one that the writer has left: frees the disk after its end mark, and starts writing it
  /// out.
  void begin_flush() const noexcept;
  void flush(std::uint32_t from, std::uint32_t to) const;

  /// The segment prepared after this one, so that the writer can move on without a lock.
  std::atomic<Segment*> next{nullptr};

 private:
  void free_from(std::size_t end) const noexcept;
  [[nodiscard]] std::uint32_t index_of(Sequence sequence) const noexcept {
    return static_cast<std::uint32_t>(sequence - first_sequence());
  }

  SegmentNumber number_;
  base::Mapping mapping_;
  base::Fd file_;  // Only the writer keeps it.
};

}  // namespace fanwire::journal
