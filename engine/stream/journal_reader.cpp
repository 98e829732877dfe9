#include "fanwire/journal_reader.hpp"

#include "journal/contents.hpp"
#include "journal/seek.hpp"
#include "stream/host.hpp"

namespace fanwire {

using journal::first_record_offset;
using journal::Found;
using journal::Mark;
using journal::offset_of;
using journal::place_at;
using journal::Record;
using journal::RecordKind;
using journal::segment_of;

class JournalReader::Impl {
 public:
  explicit Impl(const replay::Journal& journal) : journal_(journal) {}

  std::optional<Message> read(Sequence sequence) {
    const Mark tail = journal_.progress.tail.load();
    if (sequence == 0 || sequence >= tail.sequence) return std::nullopt;
    const Record* record = std::exchange(last_, nullptr);
    // A large message is read again for each of its datagrams, and is checked only once.
    if (record == nullptr || here_.sequence != sequence + 1 ||
        segment_->number() < journal_.progress.oldest_segment) {
      seek(sequence, tail);
      record = walk(here_, sequence, tail, [](const Record&) {});
      if (record == nullptr) return std::nullopt;
      here_ = {here_.place + record->stride(), sequence + 1};
    }
    last_ = record;
    return Message{sequence, record->time,         KeyId{record->key}, record->payload(),
                   0,        journal_.keys.names()};
  }

  std::span<const StoredControl> controls_before(Sequence sequence) {
    last_ = nullptr;
    controls_.clear();
    passed_.clear();
    const Mark tail = journal_.progress.tail.load();
    if (sequence == 0 || sequence > tail.sequence) return {};
    seek(sequence, tail);
    Mark mark = here_;
    walk(mark, sequence, tail, [&](const Record& record) { keep(record); });
    return controls_;
  }

  Sequence first_sequence() {
    return journal::earliest_sequence(journal_.segments, journal_.progress.oldest_segment,
                                      journal_.progress.tail.load());
  }

  void note_end() {
    const Mark tail = journal_.progress.tail.load();
    if (!ends_.empty() && tail.sequence < ends_.back().sequence + end_every) return;
    if (ends_.size() == ends_max) ends_.pop_front();
    ends_.push_back(tail);
  }

  void rest() noexcept {
    last_ = nullptr;
    segment_.reset();
    passed_.clear();
  }

 private:
  static constexpr Sequence post_every = 32;
  static constexpr std::size_t posts_max = 65'536;
  static constexpr Sequence end_every = 512;
  static constexpr std::size_t ends_max = 8192;
  /// Further than this, the index is quicker, if it reaches there.
  static constexpr Sequence walk_max = 4096;

  /// Brings `here_` to just after the message before `sequence`, or to where that would be.
  void seek(Sequence sequence, Mark tail) {
    if (here_.place != 0 && here_.sequence == sequence) return;
    if (here_.place == 0 || sequence - here_.sequence > post_every) here_ = near(sequence, tail);
    pass_until(here_, sequence, tail);
  }

  // The index trails the writer by a second, and repairs are for just those messages. So each is
  // walked once, and leaves signposts.
  Mark near(Sequence sequence, Mark tail) {
    // The first post may stand past the control records before its own message.
    if (!posts_.empty() && sequence <= posts_.front().sequence) {
      const bool on_the_way = here_.place != 0 && sequence - here_.sequence < walk_max / 8;
      return on_the_way ? here_ : approach({}, sequence);
    }
    if (posts_.empty() || sequence > posts_.back().sequence + walk_max) {
      const Mark from = posts_.empty() ? Mark{} : posts_.back();
      if (const Mark mark = approach(from, sequence); mark.place != from.place) posts_ = {mark};
    }
    for (Mark mark = posts_.back(); mark.sequence + post_every <= sequence;) {
      const Sequence next = mark.sequence + post_every;
      pass_until(mark, next, tail);
      if (mark.sequence < next) break;
      if (posts_.size() == posts_max) posts_.pop_front();
      posts_.push_back(mark);
    }
    const auto later = std::ranges::lower_bound(posts_, sequence, {}, &Mark::sequence);
    return later == posts_.begin() ? *later : *std::prev(later);
  }

  [[nodiscard]] Mark approach(Mark from, Sequence sequence) {
    const auto later = std::ranges::lower_bound(ends_, sequence, {}, &Mark::sequence);
    if (later != ends_.begin()) from = journal::later_of(from, *std::prev(later));
    const Mark mark =
        from.place != 0 && sequence - from.sequence <= walk_max
            ? from
            : journal::leap_towards(journal_.segments, journal_.progress, from, sequence);
    const journal::Place oldest = place_at(journal_.progress.oldest_segment, first_record_offset);
    return mark.place >= oldest ? mark : Mark{oldest, first_sequence()};
  }

  /// Passes every message before `sequence`, and nothing after the last of them.
  void pass_until(Mark& mark, Sequence sequence, Mark tail) {
    while (mark.sequence < sequence) {
      // By their heads alone, as far as those count on.
      if (enter(mark, tail)) {
        const std::uint32_t end = end_of_segment(tail);
        std::uint32_t at = offset_of(mark.place);
        while (mark.sequence < sequence && at + sizeof(Record) <= end) {
          const Record& record = segment_->record(at);
          if (!Record::is_message(record.head) || segment_->sequence_at(at) != mark.sequence) break;
          __builtin_prefetch(segment_->data() + at + 1024);
          at += static_cast<std::uint32_t>(Record::stride_for(record.length()));
          if (at + sizeof(Record) > end || segment_->sequence_at(at) != mark.sequence + 1) break;
          mark = {place_at(segment_->number(), at), mark.sequence + 1};
        }
        if (mark.sequence >= sequence) return;
      }
      const Sequence wanted = mark.sequence;
      const Record* const record = walk(mark, wanted, tail, [](const Record&) {});
      if (record != nullptr) {
        mark = {mark.place + record->stride(), wanted + 1};
      } else if (mark.sequence <= wanted) {
        return;
      }
    }
  }

  /// Moves `mark` to the message `sequence`, which must be the next, and gives that. Null if
  /// removal, damage or the tail comes instead. It visits the control records on the way.
  template <class Visit>
  const Record* walk(Mark& mark, Sequence sequence, Mark tail, Visit&& visit) {
    while (enter(mark, tail) && mark.sequence == sequence) {
      const std::uint32_t at = offset_of(mark.place);
      const std::uint32_t end = end_of_segment(tail);
      if (at >= end || journal::examine(segment_->bytes(), at) != Found::record) [[unlikely]] {
        const auto sound = journal::find_record_after(segment_->bytes(), at, end);
        mark = sound ? Mark{place_at(segment_->number(), *sound), segment_->sequence_at(*sound)}
                     : Mark{place_at(segment_->number() + 1, first_record_offset), sequence};
        if (mark.place > tail.place) mark = tail;
        continue;
      }
      const Record& record = segment_->record(at);
      if (Record::is_message(record.head)) return &record;
      visit(record);
      mark.place = record.kind() == RecordKind::end
                       ? place_at(segment_->number() + 1, first_record_offset)
                       : mark.place + record.stride();
    }
    return nullptr;
  }

  /// Holds the segment of `mark`, which it moves past any that are missing. False at the tail.
  bool enter(Mark& mark, Mark tail) {
    if (mark.place >= tail.place) return false;
    const journal::SegmentNumber oldest = journal_.progress.oldest_segment;
    if (!segment_ || segment_->number() != segment_of(mark.place) || segment_->number() < oldest)
        [[unlikely]] {
      segment_ = journal_.segments.find_first(std::max(segment_of(mark.place), oldest),
                                              segment_of(tail.place));
      sealed_end_ = 0;
      if (!segment_) {
        mark = tail;
        return false;
      }
      mark.place = std::max(mark.place, place_at(segment_->number(), first_record_offset));
    }
    if (offset_of(mark.place) == first_record_offset) mark.sequence = segment_->first_sequence();
    return mark.place < tail.place;
  }

  std::uint32_t end_of_segment(Mark tail) {
    if (segment_->number() == segment_of(tail.place)) return offset_of(tail.place);
    if (sealed_end_ == 0) sealed_end_ = journal_.segments.end_of(*segment_, tail.place);
    return sealed_end_;
  }

  void keep(const Record& record) {
    using Kind = StoredControl::Kind;
    const auto [first, second] = journal::values_of(record);
    if (record.kind() == RecordKind::source) {
      controls_.push_back({Kind::source, second, {}, journal::body_of<std::uint64_t>(record)});
    } else if (record.kind() == RecordKind::note) {
      controls_.push_back({Kind::note, first, second});
    } else if (record.kind() == RecordKind::gap) {
      const Gap gap = journal::gap_of(record);
      controls_.push_back({Kind::gap, {}, {}, gap.first, gap.count});
    } else if (record.kind() == RecordKind::end && !controls_.empty()) {
      passed_.push_back(segment_);
    }
  }

  replay::Journal journal_;
  std::shared_ptr<journal::Segment> segment_;
  std::uint32_t sealed_end_ = 0;
  Mark here_;
  const Record* last_ = nullptr;  // The message just before that, if the last call read it.
  std::deque<Mark> posts_;        // Each is just after a message, or at the start of a walk.
  std::deque<Mark> ends_;
  std::vector<StoredControl> controls_;
  std::vector<std::shared_ptr<journal::Segment>> passed_;  // Those that `controls_` point into.
};

JournalReader::JournalReader(Stream& stream)
    : impl_(std::make_unique<Impl>(stream.host_->journal())) {}
JournalReader::JournalReader(JournalReader&& other) noexcept = default;
JournalReader& JournalReader::operator=(JournalReader&& other) noexcept = default;
JournalReader::~JournalReader() = default;

std::optional<Message> JournalReader::read(Sequence sequence) { return impl_->read(sequence); }
std::span<const StoredControl> JournalReader::controls_before(Sequence sequence) {
  return impl_->controls_before(sequence);
}
Sequence JournalReader::first_sequence() { return impl_->first_sequence(); }
void JournalReader::note_end() { impl_->note_end(); }
void JournalReader::rest() noexcept { impl_->rest(); }

}  // namespace fanwire
