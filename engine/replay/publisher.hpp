#pragma once

#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"
#include "replay/key_set.hpp"
#include "ring/producer.hpp"

namespace fanwire::replay {

struct Journal {
  journal::SegmentCache& segments;
  const journal::Progress& progress;
  const journal::KeyDictionary& keys;
};

/// What a subscription asks for.
struct Bounds {
  /// The first sequence. Its place, unless 0, is a record's, and all before that has been read.
  journal::Mark from;
  /// The first sequence that is not wanted. Gaps before its place still are.
  journal::Mark until{0, journal::never};
};

/// Pages that are not in memory yet.
struct ColdPages {
  std::shared_ptr<journal::Segment> segment;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  void read_in() const noexcept { segment->mapping().populate(base::Access::read, offset, size); }
};

/// Fills one subscriber's ring from the journal, checking every record on the way. It has no thread
/// and no I/O of its own: the engine's scheduler drives it, or a subscriber that has no engine.
class Publisher {
 public:
  enum class Outcome {
    more,
    ring_full,
    cold,  ///< Read in `cold_pages()` before the next step.
    at_tail,
    finished,
  };

  Publisher(Journal journal, fanout::Filter filter, Bounds bounds, ring::Producer& ring);

  [[nodiscard]] KeySet::Turn begin_turn(KeySet& set) { return {set, filter_, journal_.keys}; }
  /// Does a bounded amount of work towards `tail`. At the tail, the ring has room for two more.
  Outcome step(KeySet::Turn& keys, journal::Mark tail);
  /// The same for the sequencer's thread: a few microseconds at most, and no system call.
  Outcome last_step(KeySet::Turn& keys, journal::Mark tail);

  /// At the tail: false if the subscription starts later still.
  [[nodiscard]] bool has_begun(journal::Mark tail) const noexcept {
    return next_ <= tail.sequence && bounds_.from.place <= tail.place;
  }
  /// Goes on from where the sequencer stopped.
  void resume(journal::Mark mark) noexcept;
  /// Lets go of its segment while it waits, so that it pins no disk.
  void rest() noexcept { segment_.reset(); }

  [[nodiscard]] ColdPages cold_pages() const {
    return {segment_, offset(), warm_until_ - offset()};
  }
  [[nodiscard]] Sequence next_sequence() const noexcept { return next_; }
  [[nodiscard]] const Bounds& bounds() const noexcept { return bounds_; }
  [[nodiscard]] const fanout::Filter& filter() const noexcept { return filter_; }

 private:
  [[nodiscard]] std::uint32_t offset() const noexcept { return journal::offset_of(place_); }
  Outcome run(KeySet::Turn& keys, journal::Mark tail, std::int64_t budget, bool may_block);
  void seek(journal::Mark tail);
  void enter_segment(journal::Mark tail);
  [[nodiscard]] std::uint32_t end_of_segment(journal::Mark tail);
  [[nodiscard]] bool warm_up_to(std::uint32_t end);
  template <bool Everything>
  std::int64_t fill_entry(KeySet::Turn& keys, std::uint32_t end);
  void pass_other_record(std::uint32_t end, journal::Mark tail);
  void skip_damage(std::uint32_t end, journal::Mark tail);
  void leave_segment(Gap::Cause cause) noexcept;
  void report_missing(Sequence until, Gap::Cause cause);

  Journal journal_;
  fanout::Filter filter_;
  Bounds bounds_;
  ring::Producer& ring_;

  Sequence next_;  // The lowest that the subscriber is still owed.
  journal::Place place_ = 0;
  bool sought_ = false;
  std::shared_ptr<journal::Segment> segment_;
  std::uint32_t sealed_end_ = 0;  // Of a finished segment, once known.
  std::uint32_t warm_until_ = 0;
  Gap::Cause cause_of_next_hole_ = Gap::Cause::removed;
};

}  // namespace fanwire::replay
