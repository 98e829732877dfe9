#include "journal/index_reader.hpp"

#include <fcntl.h>

#include <numeric>

#include "base/error.hpp"

namespace fanwire::journal {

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

bool IndexReader::can_hold(const Signpost& post) const noexcept {
  return post.offset >= block_.begin && post.offset < block_.end && post.offset % 8 == 0;
}

bool IndexReader::load_header() {
  held_bytes_ = 0;
  const auto header = std::as_writable_bytes(std::span(&block_, 1));
  constexpr std::uint32_t bucket_bits_max = 16;
  loaded_ = file_.read_at(bookmark_.at, header, disk_) && block_.crc == block_.header_crc() &&
            block_.segment_crc == segment_crc_ && block_.begin == bookmark_.begin &&
            block_.end >= block_.begin + Block::stretch_bytes_min && block_.end <= end_ &&
            block_.bucket_bits <= bucket_bits_max && block_.size() < Block::stretch_bytes_max &&
            block_.end % 8 == 0 && (block_.last.offset == 0 || can_hold(block_.last));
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
  if (offset + size <= held_bytes_) return held_.data() + offset;
  if (buffer_.size() <= size) buffer_.resize(size + 1);
  return file_.read_at(bookmark_.at + offset, {buffer_.data(), size}, disk_) ? buffer_.data()
                                                                             : nullptr;
}

void IndexReader::hold(std::size_t size) {
  if (size <= held_bytes_) return;
  held_bytes_ = 0;
  if (held_.size() < size) held_.resize(size);
  if (file_.read_at(bookmark_.at, {held_.data(), size}, disk_)) held_bytes_ = size;
}

bool IndexReader::signposts(std::vector<Signpost>& found) {
  const std::size_t size = block_.signposts * sizeof(Signpost);
  const std::byte* const stored = read(sizeof(Block), size);
  const bool sound = stored != nullptr && crc32c({stored, size}) == block_.signposts_crc;
  damaged_ = damaged_ || !sound;
  found.resize(sound ? block_.signposts : 0);
  if (!found.empty()) std::memcpy(found.data(), stored, size);
  const bool held =
      std::all_of(found.begin(), found.end(), [&](const Signpost& post) { return can_hold(post); });
  damaged_ = damaged_ || !held;
  return sound && held;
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
  const std::uint32_t begin = block_.begin;
  std::size_t count = found.size();
  found.resize(count + postings->size() / Block::posting_bytes);
  for (std::size_t at = 0; at < postings->size(); at += Block::posting_bytes) {
    std::uint16_t low = 0;
    std::memcpy(&low, &(*postings)[at], sizeof(low));
    const std::uint32_t place =
        (std::to_integer<std::uint32_t>((*postings)[at + 2]) << 16 | low) ^ tag;
    found[count] = begin + place * 8;
    count += place < places ? 1 : 0;
  }
  found.resize(count);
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
  if (keys.size() * call_bytes > block_.size()) {
    hold(block_.size());
  } else if (keys.size() * call_bytes > block_.postings_offset()) {
    hold(block_.postings_offset());
  }
  for (const std::uint32_t key : keys) {
    if (key == 0 && block_.has_keyless == 0) continue;
    if (!add_postings(block_.bucket_of(key), block_.tag_of(key), found)) return false;
    if (found.size() > worth_max) return false;
  }
  return true;
}

// A radix sort of the records' places within the block, in two halves.
void IndexReader::put_in_order(std::vector<std::uint32_t>& found) const {
  constexpr std::size_t compared_max = 128;
  constexpr std::uint32_t digit_bits = 11;
  static_assert(Block::stretch_bytes_max / 8 <= 1U << 2 * digit_bits);
  if (found.size() <= compared_max) {
    std::sort(found.begin(), found.end());
  } else if (!std::is_sorted(found.begin(), found.end())) {
    std::vector<std::uint32_t> sorted(found.size());
    for (const std::uint32_t shift : {3U, 3 + digit_bits}) {
      const auto digit = [shift, begin = block_.begin](std::uint32_t offset) {
        return ((offset - begin) >> shift) % (1U << digit_bits);
      };
      std::array<std::uint32_t, 1U << digit_bits> next{};
      for (const std::uint32_t offset : found) ++next[digit(offset)];
      std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
      for (const std::uint32_t offset : found) sorted[next[digit(offset)]++] = offset;
      found.swap(sorted);
    }
  }
  found.erase(std::unique(found.begin(), found.end()), found.end());
}

bool IndexReader::numbering(std::vector<std::uint32_t>& found) {
  found.clear();
  return add_postings(block_.numbering_bucket(), 0, found);
}

bool IndexReader::check_whole() {
  hold(block_.size());
  std::vector<Signpost> unused;
  bool sound = signposts(unused);
  for (std::uint32_t bucket = 0; sound && bucket <= block_.numbering_bucket(); ++bucket) {
    sound = postings_of(bucket).has_value();
  }
  return sound;
}

}  // namespace fanwire::journal
