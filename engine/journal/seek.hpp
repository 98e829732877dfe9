// Finding a sequence, a time or a source's number in the journal.
#pragma once

#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

/// A record's place a little before that sequence, and before any gap just ahead of it.
[[nodiscard]] Place approach(SegmentCache& segments, const Progress& progress, Mark from);

/// The same, with the sequence there. It is `from` if headers and indexes know of nothing nearer.
[[nodiscard]] Mark leap_towards(SegmentCache& segments, const Progress& progress, Mark from,
                                Sequence sequence);

/// A replica fetches again what it has lost, into other places. So this gives `mark` without its
/// place, unless that is still a point before which its sequence has not come.
[[nodiscard]] Mark without_stale_place(SegmentCache& segments, Mark mark, Mark tail);

/// The earliest segment with a gap record after which no message comes before the segment `next`.
[[nodiscard]] std::optional<SegmentNumber> find_trailing_gap(SegmentCache& segments,
                                                             const Progress& progress,
                                                             const SegmentHeader& next);

/// Looks for the first message at or after a time. If there is none yet, it can look on later.
class TimeSeeker {
 public:
  explicit TimeSeeker(TimeNs time) : time_(time) {}

  /// That message's own mark, once there is one.
  std::optional<Mark> look(SegmentCache& segments, const Progress& progress, Mark tail);

  [[nodiscard]] TimeNs time() const noexcept { return time_; }
  /// Just after the last message that is known to be earlier. Any between this and what `look`
  /// found are removed or damaged.
  [[nodiscard]] Mark earlier() const noexcept { return earlier_; }

 private:
  std::optional<Mark> scan_on(SegmentCache& segments, const Progress& progress, Mark tail);

  TimeNs time_;
  Mark earlier_;
};

/// Looks for the first point at which a source has come to a number. It too can look on later.
class SourceSeeker {
 public:
  struct Start {
    Mark mark;
    std::uint64_t missing = 0;  ///< The source's numbers from the wanted one that it skipped.
    Sequence held_from = 0;     ///< Its first message that is here, after any doubt. 0 if unknown.
  };

  SourceSeeker(std::string name, std::uint64_t number) : name_(std::move(name)), number_(number) {}

  std::optional<Start> look(SegmentCache& segments, const Progress& progress, Mark tail);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }
  /// Whether the journal has named the source at all.
  [[nodiscard]] bool met() const noexcept { return met_; }
  /// Where damage or a leap may have hidden what it looks for.
  [[nodiscard]] std::optional<Mark> doubt() const noexcept { return doubt_; }

 private:
  void look_within(const Directory& directory, const Segment& segment, std::uint32_t at,
                   std::uint32_t end);
  /// False once the number is found.
  bool pass(const Segment& segment, std::uint32_t offset);
  void count_until(Sequence sequence);
  void meet_damage();

  std::string name_;
  std::uint64_t number_;
  Place place_ = 0;
  bool met_ = false;
  bool current_ = false;  // Messages count towards this source.
  std::uint64_t next_number_ = 0;
  Mark numbered_at_;
  Mark passed_;
  std::optional<Mark> doubt_;
  std::optional<Start> found_;
};

}  // namespace fanwire::journal
