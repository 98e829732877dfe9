#include "journal/latest.hpp"

#include "journal/index_reader.hpp"
#include "journal/scan.hpp"

namespace fanwire::journal {
namespace {

class Search {
 public:
  Search(std::vector<std::uint32_t> keys, Sequence until)
      : left_(std::move(keys)),
        left_count_(left_.size()),
        wanted_(left_.empty() ? 1 : std::ranges::max(left_) + 1),
        until_(until) {
    for (const std::uint32_t key : left_) wanted_[key] = true;
  }

  void search(const Directory& directory, const Segment& segment, std::uint32_t from,
              std::uint32_t end) {
    IndexReader index(directory, segment.header(), end);
    std::vector<IndexReader::Bookmark> blocks;
    std::uint32_t indexed = from;
    for (; index.find(indexed); indexed = index.block().end) blocks.push_back(index.bookmark());
    scan_stretch(segment, indexed, end);
    settle(segment);
    for (auto block = blocks.rbegin(); block != blocks.rend() && !done(); ++block) {
      const std::uint32_t begin = std::max(block->begin, from);
      index.resume(*block);
      if (index.find(begin) && index.records(left_, offsets_)) {
        index.put_in_order(offsets_);
        look_at_offsets(segment, begin);
      } else {
        scan_stretch(segment, begin, indexed);
      }
      settle(segment);
      indexed = begin;
    }
  }

  [[nodiscard]] bool done() const noexcept { return left_count_ == 0; }

  [[nodiscard]] Latest result(bool had_keyless) && {
    std::ranges::reverse(places_);
    // Only an index that points outside its own blocks can have upset the order.
    if (!std::ranges::is_sorted(places_)) std::ranges::sort(places_);
    return {std::move(places_), done() || (!had_keyless && left_count_ == 1 && wanted_[0])};
  }

 private:
  /// A wanted key's message in the present stretch, or damage.
  struct Candidate {
    std::uint32_t offset;
    std::uint32_t key;
  };
  static constexpr std::uint32_t damaged = ~0U;
  /// No index looks up more keys, and so few candidates are not worth thinning.
  static constexpr std::size_t few = 32'768;

  void note(const Segment& segment, std::uint32_t offset) {
    const Record& record = segment.record(offset);
    if (!Record::is_message(record.head) || record.key >= wanted_.size() || !wanted_[record.key] ||
        segment.sequence_at(offset) >= until_) {
      return;
    }
    candidates_.push_back({offset, record.key});
    if (candidates_.size() < thin_at_) return;
    // So that memory follows the keys, however long the stretch is.
    keep_last_of_each_key();
    for (const Candidate& kept : candidates_) {
      if (kept.key != damaged) wanted_[kept.key] = true;
    }
    thin_at_ = std::max(few, 4 * candidates_.size());
  }

  void look_at_offsets(const Segment& segment, std::uint32_t begin) {
    for (const std::uint32_t offset : offsets_) {
      if (offset < begin) continue;
      if (examine(segment.bytes(), offset) == Found::record) {
        note(segment, offset);
      } else {
        candidates_.push_back({offset, damaged});
      }
    }
  }

  void scan_stretch(const Segment& segment, std::uint32_t begin, std::uint32_t end) {
    const auto on_record = [&](const Record&, std::uint32_t offset) {
      note(segment, offset);
      return true;
    };
    scan(segment, begin, end, on_record, [&](std::uint32_t offset) {
      candidates_.push_back({offset, damaged});
    });
  }

  /// Their keys are then no longer wanted.
  void keep_last_of_each_key() {
    auto first_kept = candidates_.end();
    for (auto at = candidates_.rbegin(); at != candidates_.rend(); ++at) {
      if (at->key != damaged && !wanted_[at->key]) continue;
      if (at->key != damaged) wanted_[at->key] = false;
      *--first_kept = *at;
    }
    candidates_.erase(candidates_.begin(), first_kept);
  }

  /// After each stretch: what it had is final, as the next one is earlier.
  void settle(const Segment& segment) {
    keep_last_of_each_key();
    for (auto at = candidates_.rbegin(); at != candidates_.rend(); ++at) {
      places_.push_back(place_at(segment.number(), at->offset));
      left_count_ -= at->key != damaged ? 1 : 0;
    }
    candidates_.clear();
    if (left_count_ <= few) std::erase_if(left_, [&](std::uint32_t key) { return !wanted_[key]; });
  }

  std::vector<std::uint32_t> left_;  // While there are many, it has those that were found too.
  std::size_t left_count_;
  std::vector<bool> wanted_;  // By key id.
  Sequence until_;
  std::vector<Candidate> candidates_;
  std::size_t thin_at_ = few;
  std::vector<Place> places_;  // The last one first.
  std::vector<std::uint32_t> offsets_;
};

}  // namespace

Latest find_latest(SegmentCache& segments, const Progress& progress,
                   std::vector<std::uint32_t> keys, Place from, Mark until,
                   const std::atomic<bool>& cancelled) {
  Search search(std::move(keys), until.sequence);
  const SegmentNumber first = std::max(progress.oldest_segment.load(), segment_of(from));
  for (SegmentNumber number = segment_of(until.place);
       number >= first && !search.done() && !cancelled; --number) {
    if (const auto segment = segments.find(number)) {
      search.search(segments.directory(), *segment,
                    number == segment_of(from) ? offset_of(from) : first_record_offset,
                    segments.end_of(*segment, until.place));
    }
  }
  return std::move(search).result(progress.had_keyless);
}

}  // namespace fanwire::journal
