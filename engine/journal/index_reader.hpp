#pragma once

#include <vector>

#include "journal/directory.hpp"
#include "journal/index_format.hpp"

namespace fanwire::journal {

/// Walks one segment's index, block by block. It checks all that it reads, so a bad index costs a
/// scan and never a message. It does not map the file, which anyone may cut short.
class IndexReader {
 public:
  /// Where a block starts in the file, and in the segment.
  struct Bookmark {
    std::size_t at = 0;
    std::uint32_t begin = first_record_offset;
  };

  /// It ignores the blocks that pass `end`. With Disk::avoid, reading throws base::NotInMemory.
  IndexReader(const Directory& directory, const SegmentHeader& segment, std::uint32_t end,
              base::Disk disk = base::Disk::wait);

  /// Moves to the block that holds the record at `offset`. False if there is none.
  bool find(std::uint32_t offset);
  [[nodiscard]] const Block& block() const noexcept { return block_; }
  /// The present block or, after a `find` that failed, the end of those that were found.
  [[nodiscard]] Bookmark bookmark() const noexcept { return bookmark_; }
  /// Spares the next `find` the blocks before it.
  void resume(Bookmark bookmark) noexcept;

  // These are of the present block, and false if it is damaged.

  [[nodiscard]] bool signposts(std::vector<Signpost>& found);
  /// In no order, the records of these keys, and perhaps a few of others. Key 0 has the gaps too,
  /// and what was damaged when the index was built. Also false if they are too many to beat a scan.
  [[nodiscard]] bool records(std::span<const std::uint32_t> keys,
                             std::vector<std::uint32_t>& found);
  /// In order, its source and gap records, and what was damaged.
  [[nodiscard]] bool numbering(std::vector<std::uint32_t>& found);
  [[nodiscard]] bool check_whole();

  /// Sorts what `records` gave, or part of it, and drops repeats.
  void put_in_order(std::vector<std::uint32_t>& found) const;
  /// Whether any of those calls has met damage.
  [[nodiscard]] bool damaged() const noexcept { return damaged_; }

 private:
  /// Whether a record of the present block could start there.
  [[nodiscard]] bool can_hold(const Signpost& post) const noexcept;
  bool load_header();
  /// Reads so much of the present block in one call, for `read` to serve from.
  void hold(std::size_t size);
  /// Part of the present block, valid until the next call. Null if the file is too short.
  const std::byte* read(std::size_t offset, std::size_t size);
  std::optional<Bytes> postings_of(std::uint32_t bucket);
  bool add_postings(std::uint32_t bucket, std::uint32_t tag, std::vector<std::uint32_t>& found);

  base::Fd file_;
  base::Disk disk_;
  std::uint32_t segment_crc_;
  std::uint32_t end_;
  Bookmark bookmark_;
  Block block_;
  bool loaded_ = false;
  bool damaged_ = false;
  std::vector<std::byte> held_;
  std::size_t held_bytes_ = 0;  // So much of it is the start of the present block.
  std::vector<std::byte> buffer_;
};

}  // namespace fanwire::journal
