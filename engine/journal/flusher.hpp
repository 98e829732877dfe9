#pragma once

#include "journal/contents.hpp"
#include "journal/preparer.hpp"

namespace fanwire::journal {

/// Follows the writer on a thread of its own: flushes, stores the checkpoint, then lets go of
/// finished segments and deletes those beyond retention.
class Flusher {
 public:
  struct Options {
    std::uint64_t retain_bytes;
    /// Segments stay mapped until this has passed them too.
    const SharedMark& slowest_reader;
  };

  Flusher(SegmentCache& segments, Contents& contents, Progress& progress, Preparer& preparer,
          Options options, const base::Placement& placement, Log log);
  ~Flusher() { stop(); }

  /// Asks for a flush before the period is over.
  void hurry() noexcept;
  void stop() noexcept;
  /// After `stop`, flushes all that is left. Throws Error if it cannot.
  void finish();

 private:
  static constexpr std::chrono::seconds period{1};

  void run();
  /// Flushes a few segments at most, and says whether more is waiting.
  bool flush(bool whole_tail);
  void store_checkpoint();
  void complain(const Error& error);

  SegmentCache& segments_;
  Contents& contents_;
  Progress& progress_;
  Preparer& preparer_;
  Options options_;
  Log log_;

  Place checkpointed_ = 0;
  SegmentNumber flush_begun_ = 0;
  std::string last_complaint_;
  std::exception_ptr flush_error_;

  std::atomic<bool> hurried_{false};
  std::atomic<bool> stopping_{false};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::journal
