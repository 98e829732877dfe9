// A segment's index: a series of blocks, each for one stretch of its records. docs/journal.md gives
// it in full.
#pragma once

#include <bit>

#include "base/fd.hpp"
#include "journal/format.hpp"

namespace fanwire::journal {

/// A message from which a scan can start.
struct Signpost {
  std::uint32_t offset = 0;
  std::uint32_t index = 0;
  TimeNs time = 0;
};

/// Opens a block. After it come its signposts, its buckets and their postings.
struct Block {
  /// No record starts this far into a block.
  static constexpr std::uint32_t stretch_bytes_max = 16 << 20;
  /// A shorter stretch is scanned sooner than looked up.
  static constexpr std::uint32_t stretch_bytes_min = 64 << 10;
  /// The same for a segment that still grows, as smaller blocks make a look-up read more of them.
  static constexpr std::uint32_t growing_stretch_bytes_min = 2 << 20;
  static constexpr std::uint32_t signpost_every_bytes = 32 << 10;
  /// With a 3-byte posting for each 24-byte record, this keeps an index below 15% of its segment.
  static constexpr std::uint32_t stretch_bytes_per_bucket = 512;
  static constexpr std::uint32_t posting_bytes = 3;

  /// Ends the postings of the keys whose ids have the same low bits.
  struct Bucket {
    std::uint32_t end;
    std::uint32_t crc;
  };

  std::uint32_t crc = 0;          // Of the rest of this header.
  std::uint32_t segment_crc = 0;  // Its segment header's, so that it fits no other.
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  std::uint32_t postings = 0;
  std::uint16_t bucket_bits = 0;
  std::uint16_t has_keyless = 0;  // Key 0 has postings. Every look-up wants it, and few find any.
  std::uint32_t signposts = 0;
  std::uint32_t signposts_crc = 0;
  Signpost last;  // Its offset is 0 if the stretch has no message.

  /// The bucket after the keys', for the records that renumber a source.
  [[nodiscard]] std::uint32_t numbering_bucket() const noexcept { return 1U << bucket_bits; }
  [[nodiscard]] std::uint32_t bucket_of(std::uint32_t key) const noexcept {
    return key & (numbering_bucket() - 1);
  }
  /// A posting's low bits are its record's place in words. The rest tell a bucket's keys apart.
  [[nodiscard]] std::uint32_t place_bits() const noexcept {
    return static_cast<std::uint32_t>(
        std::bit_width(std::min(end - begin, stretch_bytes_max) / 8 - 1));
  }
  [[nodiscard]] std::uint32_t tag_of(std::uint32_t key) const noexcept {
    return (key >> bucket_bits << place_bits()) % (1U << 8 * posting_bytes);
  }

  [[nodiscard]] std::size_t buckets_offset() const noexcept {
    return sizeof(Block) + signposts * sizeof(Signpost);
  }
  [[nodiscard]] std::size_t postings_offset() const noexcept {
    return buckets_offset() + (numbering_bucket() + std::size_t{1}) * sizeof(Bucket);
  }
  [[nodiscard]] std::size_t size() const noexcept {
    return postings_offset() + std::size_t{postings} * posting_bytes;
  }

  [[nodiscard]] std::uint32_t header_crc() const noexcept {
    return crc32c(base::bytes_of(*this).subspan(sizeof(crc)));
  }
  /// It covers the bucket's number too, so that neither zeros nor another's bytes pass.
  [[nodiscard]] std::uint32_t bucket_crc(std::uint32_t bucket, Bytes its_postings) const noexcept {
    return crc32c(its_postings) ^ crc ^ bucket;
  }
};
static_assert(sizeof(Block) == 48 && offsetof(Block, last) == 32);

}  // namespace fanwire::journal
