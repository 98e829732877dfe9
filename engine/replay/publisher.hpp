#pragma once

#include "journal/index_reader.hpp"
#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"
#include "replay/bounds.hpp"
#include "replay/key_set.hpp"
#include "ring/producer.hpp"

namespace fanwire::journal {
class Indexer;
}

namespace fanwire::replay {

struct Journal {
  journal::SegmentCache& segments;
  const journal::Progress& progress;
  const journal::KeyDictionary& keys;
  journal::Indexer* indexer = nullptr;  ///< Null without an engine.
};

/// Fills one subscriber's ring from the journal, checking every record that it reads. It has no
/// thread of its own: the engine's scheduler drives it, or a subscriber that has no engine.
class Publisher {
 public:
  enum class Outcome {
    more,
    ring_full,
    cold,  ///< The next step needs Disk::wait.
    at_tail,
    finished,
  };

  Publisher(Journal journal, fanout::Filter filter, Bounds bounds, ring::Producer& ring);

  [[nodiscard]] KeySet::Turn begin_turn(KeySet& set) {
    if (!own_keys_ && KeySet::suits_one(filter_)) own_keys_.emplace(true);
    return {own_keys_ ? *own_keys_ : set, filter_, journal_.keys};
  }
  /// Does a bounded amount of work towards `tail`. At the tail, the ring has room for two more.
  Outcome step(KeySet::Turn& keys, journal::Mark tail, base::Disk disk);
  /// The same for the sequencer's thread: a few microseconds at most, and no system call.
  Outcome last_step(KeySet::Turn& keys, journal::Mark tail);

  /// At the tail: false if the subscription starts later still.
  [[nodiscard]] bool has_begun(journal::Mark tail) const noexcept {
    return next_ <= tail.sequence && bounds_.from.place <= tail.place;
  }
  /// Goes on from where the sequencer stopped.
  void resume(journal::Mark mark) noexcept;
  /// From any thread: cuts a long step short, and makes the later ones do nothing.
  void cancel() noexcept { cancelled_ = true; }
  /// Lets go of its segment while it waits, so that it pins no disk.
  void rest() noexcept { segment_.reset(); }

  [[nodiscard]] Sequence next_sequence() const noexcept { return next_; }
  [[nodiscard]] const Bounds& bounds() const noexcept { return bounds_; }
  [[nodiscard]] const fanout::Filter& filter() const noexcept { return filter_; }

 private:
  /// What lasts for one step.
  struct Step {
    KeySet::Turn& keys;
    journal::Mark tail;
    std::int64_t budget;             // In bytes of records, or work that takes as long.
    std::optional<base::Disk> disk;  // Empty where no system call is allowed.
    std::optional<journal::IndexReader> index = {};
    std::vector<std::uint32_t> picks = {};
  };

  [[nodiscard]] std::uint32_t offset() const noexcept { return journal::offset_of(place_); }
  [[nodiscard]] bool thinning() const noexcept { return place_ < bounds_.latest.place; }
  void begin(journal::Mark tail);
  void choose_latest();
  Outcome run(Step& step);
  void enter_segment(Step& step);
  void warm_up(base::Disk disk, std::uint32_t end);

  /// Calls `use` with the test of whether a message at a place is wanted.
  template <class Use>
  auto with_test(KeySet::Turn& keys, Use&& use);
  void scan(Step& step, std::uint32_t end);
  template <class Wanted>
  std::int64_t fill_entry(Wanted&& wanted, std::uint32_t end);

  /// False if the index has nothing to offer here, so that the records must be scanned.
  bool look_up(Step& step, std::uint32_t end);
  /// After a look-up that failed. True if the index now reaches here.
  bool ask_for_index(Step& step, bool covered, std::uint32_t end);
  void warm_up_picks(const Step& step);
  /// False if it stopped short, with the ring full or something other than a sound message.
  template <class Wanted>
  bool take_picks(Wanted&& wanted, std::span<const std::uint32_t> picks);

  void pass_other_record(std::uint32_t end, journal::Mark tail);
  void skip_damage(std::uint32_t end, journal::Mark tail);
  void leave_segment(Gap::Cause cause) noexcept;
  void report_missing(Sequence until, Gap::Cause cause);
  /// Nothing more is owed.
  void reach_until() noexcept;

  Journal journal_;
  fanout::Filter filter_;
  std::optional<KeySet> own_keys_;
  Bounds bounds_;
  ring::Producer& ring_;

  Sequence next_;        // The lowest that the subscriber is still owed.
  Sequence passed_ = 0;  // The one that comes next in the journal, once a record has told.
  journal::Place place_ = 0;
  bool begun_ = false;
  std::atomic<bool> cancelled_{false};
  std::optional<std::vector<journal::Place>> latest_;  // While thinning: what is wanted, in order.

  std::shared_ptr<journal::Segment> segment_;
  // These are of the segment `entered_`, and outlast a rest.
  journal::SegmentNumber entered_ = 0;
  std::uint32_t sealed_end_ = 0;  // Of a finished segment, once known.
  std::uint32_t warm_until_ = 0;
  std::uint32_t scan_until_ = 0;  // The index is of no use before this.
  bool made_way_ = false;
  journal::IndexReader::Bookmark bookmark_;
  Gap::Cause cause_of_next_hole_ = Gap::Cause::removed;
};

}  // namespace fanwire::replay
