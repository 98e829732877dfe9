#pragma once

#include <deque>
#include <mutex>

#include "base/error.hpp"
#include "base/park.hpp"
#include "base/placement.hpp"
#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

/// Keeps segments ready ahead of the writer, on a thread of its own, and owns the writable ones.
/// Prepared space takes disk and page cache even in a silent stream. So past a process's first few
/// streams, segments begin small and grow with what is written.
class Preparer {
 public:
  struct Options {
    SegmentNumber first;
    std::size_t segment_bytes;
    std::size_t prepare_bytes;
    Segment::Pages pages;
    /// Called for each segment made after the start, and when Progress::refusal is set.
    std::function<void()> on_change;
  };

  /// Returns once the first segments are ready. Throws Error if they cannot be made.
  Preparer(SegmentCache& segments, Progress& progress, Options options,
           const base::Placement& placement, Log log);
  ~Preparer();

  /// For the writer: waits, if it must, until `current.next` is set.
  Status await_next(const Segment& current) noexcept;
  /// For the writer: it has moved to Progress::newest_segment.
  void replenish() noexcept { thread_park_.fence_and_wake(); }

  [[nodiscard]] SegmentNumber first() const noexcept { return options_.first; }
  /// Null once released.
  [[nodiscard]] std::shared_ptr<Segment> find(SegmentNumber number);
  void release_before(SegmentNumber number);
  /// Ends the thread and removes the segments that were never started.
  void stop() noexcept;

 private:
  static constexpr SegmentNumber spares_max = 4;

  /// One of a process's few places for streams whose segments have their full size from the start.
  class Allowance {
   public:
    Allowance() noexcept;
    Allowance(const Allowance&) = delete;
    Allowance& operator=(const Allowance&) = delete;
    ~Allowance();

    bool granted;
  };

  void run();
  void prepare_one();
  [[nodiscard]] std::size_t next_size();
  void wait_out_failure(const base::SystemError& error);
  void help_prepare(const Segment& current) noexcept;
  [[nodiscard]] bool wanted() const noexcept;

  SegmentCache& segments_;
  Progress& progress_;
  Options options_;
  Log log_;
  SegmentNumber next_number_;
  Allowance allowance_;
  std::optional<std::uint64_t> bytes_before_;  // Of the journal, as this engine began.

  std::mutex mutex_;
  std::deque<std::shared_ptr<Segment>> chain_;
  std::weak_ptr<Segment> unfinished_;
  std::atomic<SegmentNumber> last_mapped_{0};

  std::atomic<SegmentNumber> spares_{1};  // Grows when the writer has had to wait.
  std::atomic<Status> failure_{Status::ok};
  std::atomic<bool> writer_refused_{false};
  std::atomic<bool> stopping_{false};
  base::ParkWord thread_park_;
  base::ParkWord writer_park_;
  std::thread thread_;
};

}  // namespace fanwire::journal
