#include "journal/index_builder.hpp"

#include <fcntl.h>

#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"
#include "journal/scan.hpp"

namespace fanwire::journal {

bool IndexBuilder::is_complete(const Directory& directory, const SegmentHeader& segment,
                               std::uint32_t end, Check check) {
  IndexReader index(directory, segment, end);
  std::uint32_t reached = first_record_offset;
  for (; index.find(reached); reached = index.block().end) {
    if (check == Check::whole && !index.check_whole()) return false;
  }
  return reached + Block::stretch_bytes_min + sizeof(Record) > end;
}

bool IndexBuilder::needs_repair(SegmentCache& segments, SegmentNumber number, Place tail,
                                Check check) {
  // By the headers alone where they are sound, so that a start maps no old segment.
  const auto header = segments.header(number);
  const auto next = number < segment_of(tail) ? segments.header(number + 1) : std::nullopt;
  if (!header) return false;
  const auto segment = next ? nullptr : segments.find(number);
  const std::uint32_t end = next      ? header->end_before(*next)
                            : segment ? segments.end_of(*segment, tail)
                                      : 0;
  return !is_complete(segments.directory(), *header, end, check);
}

bool IndexBuilder::rebuild(SegmentCache& segments, SegmentNumber number, Place tail) {
  const auto segment = segments.find(number);
  if (!segment) return false;
  const std::uint32_t end = segments.end_of(*segment, tail);
  const std::string name = Directory::index_name(number);
  // Of its own, as an engine and a check may both be at it.
  const std::string draft =
      fmt::format("{}.{:x}{}", name, base::random_id(), Directory::draft_suffix);
  try {
    Growing index;
    extend(index, draft, *segment, end, Block::stretch_bytes_min);
    const bool written = index.end.at != 0;
    if (written) directory_.rename_file(draft, name);
    // Retention may have passed meanwhile, and it does not come back.
    if (!directory_.has_segment(number)) directory_.remove_file(name);
    return written;
  } catch (const std::exception&) {
    directory_.remove_file(draft);
    throw;
  }
}

void IndexBuilder::extend(Growing& index, const std::string& name, const Segment& segment,
                          std::uint32_t end, std::uint32_t stretch_bytes_min) {
  auto& [file, from] = index;
  while (from.begin + stretch_bytes_min <= end) {
    Block block = collect(segment, from.begin, end);
    if (block.end - block.begin < Block::stretch_bytes_min) break;
    lay_out(block);
    if (!file) file = directory_.open_file(name, O_WRONLY | O_CREAT | O_TRUNC);
    // The header last, so that a reader finds either no block or a whole one.
    file.write_at(from.at + sizeof(Block), Bytes(bytes_).subspan(sizeof(Block)), name);
    file.write_at(from.at, base::bytes_of(block), name);
    from = {from.at + block.size(), block.end};
  }
}

Block IndexBuilder::collect(const Segment& segment, std::uint32_t begin, std::uint32_t end) {
  Block block{.segment_crc = segment.header().crc, .begin = begin, .last = {}};
  const std::uint32_t limit = begin + Block::stretch_bytes_max;
  postings_.clear();
  numbering_.clear();
  signposts_.clear();
  const auto for_everyone = [&](std::uint32_t offset) {
    block.has_keyless = 1;
    postings_.push_back({0, offset});
    numbering_.push_back(offset);
  };
  std::uint32_t keys = 0;
  bool keyless = false;
  std::uint32_t last = 0;
  std::uint32_t next_signpost = begin;
  const auto signpost_at = [&](std::uint32_t offset) {
    return Signpost{offset, segment.record(offset).index, segment.record(offset).time};
  };
  // Damage is posted at both its ends, for a reader that starts within it.
  std::uint32_t damage = 0;
  const auto end_damage = [&](std::uint32_t offset) {
    if (std::exchange(damage, 0) < offset - 8) for_everyone(offset - 8);
  };
  std::uint32_t stop = scan(
      segment, begin, std::min<std::uint32_t>(end, limit + sizeof(Record) - 8),
      [&](const Record& record, std::uint32_t offset) {
        if (damage != 0) end_damage(offset);
        if (offset >= limit) return false;
        if (Record::is_message(record.head)) [[likely]] {
          postings_.push_back({record.key, offset});
          keys |= record.key;
          keyless |= record.key == 0;
          last = offset;
          if (offset >= next_signpost) [[unlikely]] {
            signposts_.push_back(signpost_at(offset));
            next_signpost = offset + Block::signpost_every_bytes;
          }
        } else if (record.kind() == RecordKind::gap) {
          for_everyone(offset);
        } else if (record.kind() == RecordKind::source) {
          numbering_.push_back(offset);
        }
        return true;
      },
      [&](std::uint32_t offset) {
        if (offset < limit) for_everyone(offset);
        damage = offset;
      });
  if (damage != 0) {
    stop = std::max(damage, std::min(stop & ~7U, limit));
    if (stop > damage) end_damage(stop);
  }
  block.end = stop;
  if (keyless) block.has_keyless = 1;
  if (last != 0) block.last = signpost_at(last);
  const std::size_t buckets_max = std::min<std::size_t>(
      (std::min(block.end, limit) - begin) / Block::stretch_bytes_per_bucket, postings_.size());
  block.bucket_bits = static_cast<std::uint16_t>(
      std::min<std::size_t>(std::bit_width(keys), std::bit_width(buckets_max / 2)));
  return block;
}

// A counting sort by bucket, which keeps each bucket's records in order.
void IndexBuilder::lay_out(Block& block) {
  block.postings = static_cast<std::uint32_t>(postings_.size() + numbering_.size());
  block.signposts = static_cast<std::uint32_t>(signposts_.size());
  const Bytes signposts = std::as_bytes(std::span(signposts_));
  block.signposts_crc = crc32c(signposts);
  block.crc = block.header_crc();
  bytes_.resize(block.size());
  std::copy(signposts.begin(), signposts.end(), bytes_.begin() + sizeof(Block));

  const Block layout = block;  // A copy, which the stores below cannot alias.
  std::vector<std::uint32_t> next(layout.numbering_bucket() + 2);
  for (const Posting posting : postings_) ++next[layout.bucket_of(posting.key) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::byte* const stored = bytes_.data() + layout.postings_offset();
  const auto post = [&, ends = next.data()](std::uint32_t bucket, std::uint32_t tag,
                                            std::uint32_t offset) {
    const std::uint32_t posting = tag | (offset - layout.begin) / 8;
    std::memcpy(stored + std::size_t{ends[bucket]++} * Block::posting_bytes, &posting,
                Block::posting_bytes);
  };
  for (const auto [key, offset] : postings_)
    post(layout.bucket_of(key), layout.tag_of(key), offset);
  for (const std::uint32_t offset : numbering_) post(layout.numbering_bucket(), 0, offset);

  std::size_t first = 0;
  for (std::uint32_t bucket = 0; bucket <= layout.numbering_bucket(); first = next[bucket++]) {
    const Bytes postings(stored + first * Block::posting_bytes,
                         (next[bucket] - first) * Block::posting_bytes);
    const Block::Bucket entry{next[bucket], layout.bucket_crc(bucket, postings)};
    std::memcpy(&bytes_[layout.buckets_offset() + bucket * sizeof(entry)], &entry, sizeof(entry));
  }
}

}  // namespace fanwire::journal
