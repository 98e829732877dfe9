#pragma once

#include "journal/preparer.hpp"

namespace fanwire::journal {

/// Takes the writer's records to the disk, and says how far they are there. One thread flushes: the
/// committer's under Sync::always, and otherwise the flusher's.
class Durability {
 public:
  Durability(Preparer& preparer, Progress& progress) : preparer_(preparer), progress_(progress) {}

  /// Has the disk start on the segments before `number`, without waiting.
  void begin_flush_before(SegmentNumber number);
  /// Throws Error, and then nothing more is ever announced.
  void flush(Place from, Place until);
  /// The same for the folder's names.
  void flush_names(const Directory& directory);
  /// All before `mark` is flushed, and the names of its segments too. Then call `wake`.
  void announce(Mark mark) noexcept;
  void wake() noexcept { park_.fence_and_wake(); }

  /// For the publishing thread: waits until `last` is durable and readable.
  Status await(Sequence last) noexcept;
  /// After a failed flush the kernel marks the pages clean, so later ones succeed in vain.
  [[nodiscard]] bool failed() const noexcept { return failed_; }
  void throw_if_failed() const {
    if (failed_) std::rethrow_exception(error_);
  }

 private:
  template <class Flush>
  void remember_failure(Flush&& flush);

  Preparer& preparer_;
  Progress& progress_;
  SegmentNumber begun_ = 0;
  std::exception_ptr error_;
  std::atomic<bool> failed_{false};
  base::ParkWord park_;
};

}  // namespace fanwire::journal
