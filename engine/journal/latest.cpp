#include "journal/latest.hpp"

#include "journal/index_reader.hpp"
#include "journal/scan.hpp"

namespace fanwire::journal {
namespace {

class Search {
 public:
  Search(std::vector<std::uint32_t> keys, Sequence until)
      : left_(std::move(keys)),
        key_count_(left_.empty() ? 1 : *std::max_element(left_.begin(), left_.end()) + 1),
        memory_(base::Mapping::anonymous(key_count_ * sizeof(Place))),
        last_(memory_.as<Place>()),
        until_(until) {
    for (const std::uint32_t key : left_) last_[key] = wanted;
  }

  void search(const Directory& directory, const Segment& segment, std::uint32_t from,
              std::uint32_t end) {
    IndexReader index(directory, segment.header(), end);
    std::vector<IndexReader::Bookmark> blocks;
    std::uint32_t indexed = from;
    for (; index.find(indexed); indexed = index.block().end) blocks.push_back(index.bookmark());
    scan_stretch(segment, indexed, end);
    settle();
    for (auto block = blocks.rbegin(); block != blocks.rend() && !done(); ++block) {
      const std::uint32_t begin = std::max(block->begin, from);
      index.resume(*block);
      if (index.find(begin) && index.records(left_, offsets_)) {
        index.put_in_order(offsets_);
        look_at_offsets(segment, begin);
      } else {
        scan_stretch(segment, begin, indexed);
      }
      settle();
      indexed = begin;
    }
  }

  [[nodiscard]] bool done() const noexcept { return left_.empty(); }

  [[nodiscard]] Latest result(bool had_keyless) && {
    std::sort(places_.begin(), places_.end());
    return {std::move(places_), done() || (!had_keyless && left_ == std::vector<std::uint32_t>{0})};
  }

 private:
  static constexpr Place wanted = 1;

  void note(const Segment& segment, std::uint32_t offset) noexcept {
    const Record& record = segment.record(offset);
    if (Record::is_message(record.head) && record.key < key_count_ && last_[record.key] != 0 &&
        segment.sequence_at(offset) < until_) {
      last_[record.key] = place_at(segment.number(), offset);
    }
  }

  void look_at_offsets(const Segment& segment, std::uint32_t begin) {
    for (const std::uint32_t offset : offsets_) {
      if (offset < begin) continue;
      if (examine(segment.bytes(), offset) == Found::record) {
        note(segment, offset);
      } else {
        places_.push_back(place_at(segment.number(), offset));
      }
    }
  }

  void scan_stretch(const Segment& segment, std::uint32_t begin, std::uint32_t end) {
    const auto on_record = [&](const Record&, std::uint32_t offset) {
      note(segment, offset);
      return true;
    };
    scan(segment, begin, end, on_record,
         [&](std::uint32_t offset) { places_.push_back(place_at(segment.number(), offset)); });
  }

  /// After each stretch: what it had is final, as the next one is earlier.
  void settle() {
    std::erase_if(left_, [&](std::uint32_t key) {
      if (last_[key] == wanted) return false;
      places_.push_back(std::exchange(last_[key], 0));
      return true;
    });
  }

  std::vector<std::uint32_t> left_;
  std::uint32_t key_count_;
  base::Mapping memory_;
  Place* last_;  // By key id. 0 for those that are not, or no longer, looked for.
  Sequence until_;
  std::vector<Place> places_;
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
