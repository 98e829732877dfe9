#include "fanwire/sources.hpp"

#include "fanwire/inspect.hpp"
#include "journal/index_reader.hpp"
#include "journal/seek.hpp"
#include "stream/protocol.hpp"

namespace fanwire {

using journal::first_record_offset;
using journal::Found;
using journal::Record;
using journal::RecordKind;

/// Walks the records, and keeps the numbering that holds where it stands.
class SourceNumbers::Impl {
 public:
  Impl(std::string_view stream, const std::filesystem::path& dir)
      : directory_(journal::Directory::open(dir, stream)), segments_(directory_) {}

  SourceNumber of(Sequence sequence) {
    // Further than this, the index is quicker.
    constexpr Sequence walk_max = 16'384;
    const bool near = segment_ && sequence >= since_ && sequence < passed_ + walk_max;
    const bool found =
        (near && walk_through(sequence)) || (jump_to(sequence) && walk_through(sequence));
    if (!found || sequence < since_) return {};
    if (passed_ == sequence + 1) look_ahead();
    return {source_, source_.empty() ? 0 : number_ + (sequence - since_), passed_ - sequence};
  }

 private:
  void forget(Sequence since) {
    source_.clear();
    since_ = passed_ = since;
  }

  bool enter(journal::SegmentNumber number) {
    segment_ = segments_.find(number);
    segments_.release_before(number);
    offset_ = first_record_offset;
    unindexed_until_ = 0;
    if (segment_) forget(segment_->first_sequence());  // Each segment names its source again.
    return segment_ != nullptr;
  }

  void pass_control(std::uint32_t offset) {
    const Record& record = segment_->record(offset);
    const auto next = journal::renumbers_to(record);
    if (!next) return;
    if (record.kind() == RecordKind::source) {
      const std::string_view name = journal::values_of(record).second;
      source_ = name.starts_with(stream::publisher_source_prefix) ? "" : name;
    }
    number_ = *next;
    since_ = segment_->sequence_at(offset);
  }

  bool walk_through(Sequence sequence) {
    while (passed_ <= sequence) {
      if (journal::examine(segment_->bytes(), offset_) != Found::record) [[unlikely]] {
        if (!skip_damage()) return false;
        continue;
      }
      const Record& record = segment_->record(offset_);
      if (Record::is_message(record.head)) [[likely]] {
        passed_ = segment_->sequence_at(offset_) + 1;
      } else if (record.kind() == RecordKind::end) {
        if (!enter(segment_->number() + 1)) return false;
        continue;
      } else {
        pass_control(offset_);
      }
      offset_ += record.stride();
    }
    return true;
  }

  // By their heads alone, as only a control record can change the numbering.
  void look_ahead() {
    constexpr Sequence ahead_max = 256;
    const Sequence end = passed_ + ahead_max;
    for (; passed_ < end; ++passed_) {
      if (offset_ + sizeof(Record) > segment_->size()) return;
      const Record& record = segment_->record(offset_);
      if (!Record::is_message(record.load_head()) || segment_->sequence_at(offset_) != passed_)
        return;
      offset_ += record.stride();
    }
    if (offset_ >= unindexed_until_) leap();
  }

  // To the block's next change of numbering, or else to its end.
  void leap() {
    journal::IndexReader index(directory_, segment_->header(), segment_->size());
    std::vector<std::uint32_t> offsets;
    unindexed_until_ = offset_ + journal::Block::growing_stretch_bytes_min;
    if (!index.find(offset_) || !index.numbering(offsets)) return;
    const auto change = std::lower_bound(offsets.begin(), offsets.end(), offset_);
    const journal::Signpost last = index.block().last;
    if (change != offsets.end()) {
      if (journal::examine(segment_->bytes(), *change) != Found::record) return;
      passed_ = segment_->sequence_at(offset_ = *change);
    } else if (last.offset >= offset_) {
      offset_ = index.block().end;
      passed_ = segment_->first_sequence() + last.index + 1;
    }
    unindexed_until_ = 0;
  }

  // Only in a finished segment, as the rest of one that grows is not damaged but yet to come.
  bool skip_damage() {
    if (!segments_.header(segment_->number() + 1)) return false;
    const auto sound =
        journal::find_record_after(segment_->bytes(), offset_, segments_.end_of(*segment_, 0));
    if (!sound) return false;
    forget(segment_->sequence_at(offset_ = *sound));
    return true;
  }

  bool jump_to(Sequence sequence) {
    const std::vector<journal::SegmentNumber> numbers = directory_.segments();
    if (numbers.empty()) return false;
    journal::Progress progress;
    progress.oldest_segment = numbers.front();
    progress.tail.store({journal::place_at(numbers.back(), segment_bytes_max), journal::never});
    const journal::Place near = journal::approach(segments_, progress, {0, sequence + 1});
    if (!enter(journal::segment_of(near))) return false;

    journal::IndexReader index(directory_, segment_->header(), segment_->size());
    const std::uint32_t goal = journal::offset_of(near);
    for (std::vector<std::uint32_t> offsets;
         offset_ < goal && index.find(offset_) && index.numbering(offsets);) {
      offset_ = std::min(goal, index.block().end);
      for (const std::uint32_t offset : offsets) {
        if (offset >= offset_) break;
        if (journal::examine(segment_->bytes(), offset) == Found::record) {
          pass_control(offset);
        } else {
          source_.clear();
        }
      }
    }
    return true;
  }

  journal::Directory directory_;
  journal::SegmentCache segments_;
  std::shared_ptr<journal::Segment> segment_;
  std::uint32_t offset_ = 0;
  std::uint32_t unindexed_until_ = 0;
  Sequence passed_ = 0;  // The numbering holds from `since_` up to here.
  Sequence since_ = 0;
  std::string source_;
  std::uint64_t number_ = 0;  // Of the message `since_`.
};

SourceNumbers::SourceNumbers(std::string_view stream, const std::filesystem::path& dir)
    : impl_(std::make_unique<Impl>(stream, dir)) {}
SourceNumbers::SourceNumbers(SourceNumbers&& other) noexcept = default;
SourceNumbers& SourceNumbers::operator=(SourceNumbers&& other) noexcept = default;
SourceNumbers::~SourceNumbers() = default;

SourceNumber SourceNumbers::of(Sequence sequence) { return impl_->of(sequence); }

std::optional<Position> read_source_position(std::string_view stream, Sequence next,
                                             const std::filesystem::path& dir) {
  const Range range = read_range(stream, dir);
  SourceNumbers numbers(stream, dir);
  // Publishers' messages have no number. Reading forwards is cheap, so this looks back in
  // stretches.
  Sequence end = std::min(next, range.last_seq + 1);
  for (Sequence stretch = 1; end > std::max<Sequence>(range.first_seq, 1); stretch *= 16) {
    const Sequence first = end - std::min(stretch, end - range.first_seq);
    std::optional<Position> place;
    for (Sequence sequence = first; sequence < end;) {
      const SourceNumber found = numbers.of(sequence);
      const std::uint64_t run = std::min(found.run, end - sequence);
      if (!found.source.empty())
        place = Position::source(std::string(found.source), found.number + run);
      sequence += run;
    }
    if (place) return place;
    end = first;
  }
  return std::nullopt;
}

}  // namespace fanwire
