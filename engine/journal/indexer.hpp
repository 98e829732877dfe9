#pragma once

#include <map>
#include <mutex>

#include "base/park.hpp"
#include "base/placement.hpp"
#include "journal/index_builder.hpp"
#include "journal/progress.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

/// Indexes what the writer adds, on a thread of its own, and replaces the indexes of earlier
/// segments that are missing or damaged.
class Indexer {
 public:
  /// The writer must have started its first segment.
  Indexer(SegmentCache& segments, const Progress& progress, const base::Placement& placement,
          Log log);
  ~Indexer() { stop(); }

  /// Wakes the thread if the journal has grown by enough for a block.
  void prompt() noexcept;
  /// A reader had to scan that segment; `damaged` if its index failed a check.
  void complain(SegmentNumber number, bool damaged);
  /// A reader is about to scan from `place` for want of an index. If others have scanned there too,
  /// as when a burst overflows many rings, it builds the index on this thread and returns true.
  /// With Disk::avoid, it leaves that to whoever calls `take_demand`.
  [[nodiscard]] bool catch_up_if_shared(Place place, base::Disk disk);
  [[nodiscard]] std::optional<Place> take_demand() noexcept {
    const Place place = demand_.exchange(0);
    return place == 0 ? std::nullopt : std::optional(place);
  }
  /// Builds the index on this thread, and says whether it now reaches past `place`.
  bool catch_up(Place place);
  /// Ends the thread, and indexes all that this engine wrote.
  void finish() noexcept;

 private:
  void stop() noexcept;
  void run();
  /// False once there is nothing left to do.
  bool work();
  /// Indexes one segment's new records, and says whether a later one waits.
  bool follow(IndexBuilder& builder, bool last_time);
  void look_into(SegmentNumber number, IndexBuilder::Check check);
  void repair(SegmentNumber number, IndexBuilder::Check check);

  SegmentCache& segments_;
  const Progress& progress_;
  Log log_;
  std::optional<IndexBuilder> builder_;  // Its buffers are freed between jobs.

  std::mutex following_mutex_;
  SegmentNumber following_;
  IndexBuilder::Growing followed_;
  std::atomic<Place> reached_;
  SegmentNumber unchecked_;  // This and all before it, down to the oldest.

  std::mutex mutex_;
  std::map<SegmentNumber, bool> complaints_;
  Place scanned_until_ = 0;      // The furthest place at which a reader has had to scan.
  unsigned scans_repeated_ = 0;  // Those since that began no further.

  std::atomic<Place> demand_{0};
  std::atomic<bool> wanted_{true};
  std::atomic<bool> stopping_{false};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::journal
