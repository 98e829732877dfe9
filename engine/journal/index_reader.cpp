#include "journal/index_reader.hpp"

#include <fcntl.h>

#include "base/error.hpp"

namespace fanwire::journal {
namespace {

/// Sorts a block's offsets and drops repeats.
void put_in_order(std::vector<std::uint32_t>& offsets, const Block& block) {
  constexpr std::size_t compared_max = 256;
  if (offsets.size() <= compared_max) {
    std::sort(offsets.begin(), offsets.end());
    offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
    return;
  }
  std::vector<std::uint64_t> present((std::size_t{1} << block.place_bits()) / 64);
  for (const std::uint32_t offset : offsets) {
    const std::uint32_t word = (offset - block.begin) / 8;
    present[word / 64] |= std::uint64_t{1} << word % 64;
  }
  offsets.clear();
  for (std::uint32_t i = 0; i < present.size(); ++i) {
    for (std::uint64_t bits = present[i]; bits != 0; bits &= bits - 1) {
      const auto word = i * 64 + static_cast<std::uint32_t>(std::countr_zero(bits));
      offsets.push_back(block.begin + word * 8);
    }
  }
}

}  // namespace

IndexReader::IndexReader(const Directory& directory, const SegmentHeader& segment,
                         std::uint32_t end, base::Disk disk)
    : file_(openat(directory.fd().get(), Directory::index_name(segment.signature.segment).c_str(),
                   O_RDONLY | O_CLOEXEC)),
      disk_(disk),
      segment_crc_(segment.crc),
      end_(end) {}

void IndexReader::resume(Bookmark bookmark) noexcept {
  bookmark_ = bookmark;
  loaded_ = false;
}

bool IndexReader::load_header() {
  whole_ = false;
  const auto header = std::as_writable_bytes(std::span(&block_, 1));
  constexpr std::uint32_t bucket_bits_max = 16;
  loaded_ = file_.read_at(bookmark_.at, header, disk_) && block_.crc == block_.header_crc() &&
            block_.segment_crc == segment_crc_ && block_.begin == bookmark_.begin &&
            block_.end >= block_.begin + Block::stretch_bytes_min && block_.end <= end_ &&
            block_.bucket_bits <= bucket_bits_max && block_.size() < Block::stretch_bytes_max;
  return loaded_;
}

bool IndexReader::find(std::uint32_t offset) {
  if (!file_) return false;
  // The file may have been rebuilt, with other blocks, since a bookmark was taken.
  if (offset < bookmark_.begin || (!loaded_ && !load_header())) resume({});
  while (loaded_ || load_header()) {
    if (offset < block_.end) return true;
    resume({bookmark_.at + block_.size(), block_.end});
  }
  return false;
}

const std::byte* IndexReader::read(std::size_t offset, std::size_t size) {
  if (whole_) return buffer_.data() + offset;
  if (buffer_.size() <= size) buffer_.resize(size + 1);
  return file_.read_at(bookmark_.at + offset, {buffer_.data(), size}, disk_) ? buffer_.data()
                                                                             : nullptr;
}

void IndexReader::load_whole() { whole_ = read(0, block_.size()) != nullptr; }

bool IndexReader::signposts(std::vector<Signpost>& found) {
  const std::size_t size = block_.signposts * sizeof(Signpost);
  const std::byte* const stored = read(sizeof(Block), size);
  const bool sound = stored != nullptr && crc32c({stored, size}) == block_.signposts_crc;
  damaged_ = damaged_ || !sound;
  found.resize(sound ? block_.signposts : 0);
  if (!found.empty()) std::memcpy(found.data(), stored, size);
  return sound;
}

std::optional<Bytes> IndexReader::postings_of(std::uint32_t bucket) {
  std::array<Block::Bucket, 2> pair{};
  const std::size_t at = block_.buckets_offset() + bucket * sizeof(Block::Bucket);
  if (const std::byte* stored = read(at - sizeof(Block::Bucket), sizeof(pair))) {
    std::memcpy(pair.data(), stored, sizeof(pair));
    const std::size_t first = bucket == 0 ? 0 : pair[0].end;
    const std::size_t size = (pair[1].end - first) * Block::posting_bytes;
    stored = first <= pair[1].end && pair[1].end <= block_.postings
                 ? read(block_.postings_offset() + first * Block::posting_bytes, size)
                 : nullptr;
    if (stored != nullptr && block_.bucket_crc(bucket, {stored, size}) == pair[1].crc) {
      return Bytes(stored, size);
    }
  }
  damaged_ = true;
  return std::nullopt;
}

bool IndexReader::add_postings(std::uint32_t bucket, std::uint32_t tag,
                               std::vector<std::uint32_t>& found) {
  const auto postings = postings_of(bucket);
  if (!postings) return false;
  const std::uint32_t places = 1U << block_.place_bits();
  for (std::size_t at = 0; at < postings->size(); at += Block::posting_bytes) {
    std::uint16_t low = 0;
    std::memcpy(&low, &(*postings)[at], sizeof(low));
    const std::uint32_t place =
        (std::to_integer<std::uint32_t>((*postings)[at + 2]) << 16 | low) ^ tag;
    if (place < places) found.push_back(block_.begin + place * 8);
  }
  return true;
}

bool IndexReader::records(std::span<const std::uint32_t> keys, std::vector<std::uint32_t>& found) {
  // A record that is looked up costs about as much as eight that are scanned, but those are at
  // least a line each.
  const std::size_t worth_max = (block_.end - block_.begin) / 64 / 8;
  // A system call costs about as much as copying this.
  constexpr std::size_t call_bytes = 8192;
  found.clear();
  if (keys.size() > worth_max) return false;
  if (keys.size() * call_bytes > block_.size()) load_whole();
  std::size_t lists = 0;
  for (const std::uint32_t key : keys) {
    if (key == 0 && block_.has_keyless == 0) continue;
    const std::size_t before = found.size();
    if (!add_postings(block_.bucket_of(key), block_.tag_of(key), found)) return false;
    if (found.size() > worth_max) return false;
    lists += found.size() != before ? 1 : 0;
  }
  if (lists > 1) put_in_order(found, block_);
  return true;
}

bool IndexReader::numbering(std::vector<std::uint32_t>& found) {
  found.clear();
  return add_postings(block_.numbering_bucket(), 0, found);
}

bool IndexReader::check_whole() {
  load_whole();
  std::vector<Signpost> unused;
  bool sound = signposts(unused);
  for (std::uint32_t bucket = 0; sound && bucket <= block_.numbering_bucket(); ++bucket) {
    sound = postings_of(bucket).has_value();
  }
  return sound;
}

}  // namespace fanwire::journal
