#pragma once

#include "journal/contents.hpp"
#include "journal/durability.hpp"
#include "journal/retention.hpp"

namespace fanwire::journal {

/// Follows the tail on a thread of its own: flushes, stores the checkpoint, then lets go of
/// finished segments and applies retention.
class Flusher {
 public:
  struct Options {
    /// The committer has flushed all before the tail, and announces that itself.
    bool synced;
    /// Segments stay mapped until this has passed them too.
    std::function<Place()> slowest_reader;
    /// Called on the thread, each second at least.
    std::function<void()> after_flush;
  };

  Flusher(SegmentCache& segments, Contents& contents, Progress& progress, Preparer& preparer,
          Durability& durability, Retainer& retainer, Options options,
          const base::Placement& placement, Log log);
  ~Flusher() { stop(); }

  /// Asks for a flush before the period is over.
  void hurry() noexcept;
  /// The same, and of the page being written too.
  void demand() noexcept;
  void stop() noexcept;
  /// After `stop`, flushes all that is left and notes the clean stop. Throws Error if it cannot.
  void finish();

 private:
  static constexpr std::chrono::seconds period{1};

  void run();
  /// Flushes a few segments at most, and says whether more is waiting.
  bool flush(bool whole_tail);
  void store_checkpoint();
  /// Logs a failure and goes on, as retention and the unmapping of segments must.
  template <class Step>
  void attempt(Step&& step);
  void complain(const std::exception& error);

  SegmentCache& segments_;
  Contents& contents_;
  Progress& progress_;
  Preparer& preparer_;
  Durability& durability_;
  Retainer& retainer_;
  Options options_;
  Log log_;

  Place checkpointed_;
  SegmentNumber named_ = 0;  // The folder was flushed since this one began.
  std::string last_complaint_;

  std::atomic<bool> hurried_{false};
  std::atomic<bool> demanded_{false};
  std::atomic<bool> stopping_{false};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::journal
