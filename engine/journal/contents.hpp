#pragma once

#include "fanwire/inspect.hpp"
#include "journal/checkpoint.hpp"
#include "journal/progress.hpp"

namespace fanwire::journal {

/// The sequence at which the journal starts, or `tail`'s if it is empty. Throws Error if that is
/// unknown, as the oldest segment's header is damaged.
[[nodiscard]] Sequence earliest_sequence(SegmentCache& segments, SegmentNumber oldest, Mark tail);

/// What a journal's files hold, learnt without an engine and without changing them: the
/// checkpoint, and then the records after it.
class Contents {
 public:
  explicit Contents(SegmentCache& segments);

  /// Takes in what has been committed since. False if retention has removed some of that, so that
  /// a new Contents is needed.
  bool refresh();
  /// Puts the end of the journal and its oldest segment in `progress`.
  void report(Progress& progress) const;
  /// Throws Error if the start is unknown.
  [[nodiscard]] Range range() const;
  /// Whether the summary's segment goes on after a bad or zeroed record, at which it stopped.
  [[nodiscard]] bool torn() const;
  /// The segments after the summary's that hold records.
  [[nodiscard]] std::vector<SegmentNumber> stranded_segments() const;
  /// If there is either: how many messages, at least, lie beyond the summary.
  [[nodiscard]] std::optional<std::uint64_t> cut_off() const;
  /// For a journal whose last segment is gone: no less than any segment that is left has come to.
  [[nodiscard]] std::uint64_t bytes_at_most() const;
  /// Takes the records from there to the summary's end to the disk. Throws Error.
  void flush_since(Place from) const;

  KeyDictionary keys;
  Checkpoint checkpoint;
  Summary summary;
  Summary::Stop stop = Summary::Stop::end_mark;
  /// Where the summary started from: the checkpoint, or the oldest segment if there was none.
  Place resumed_at = 0;
  bool had_checkpoint = false;

 private:
  /// False if a running engine's retention has overtaken it, so that a later checkpoint is needed.
  bool load();

  SegmentCache& segments_;
  SegmentNumber oldest_segment_ = 1;
};

}  // namespace fanwire::journal
