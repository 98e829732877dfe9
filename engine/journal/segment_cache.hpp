#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "journal/segment.hpp"

namespace fanwire::journal {

/// Shares each segment's mapping among a process's readers. It holds only a few that nobody is
/// using, since a mapped segment frees no disk. Thread-safe.
class SegmentCache {
 public:
  explicit SegmentCache(const Directory& directory) : directory_(directory) {}

  /// Null unless the segment exists and has started.
  [[nodiscard]] std::shared_ptr<Segment> find(SegmentNumber number);
  /// The first segment from `from` to `last` that `find` gives.
  [[nodiscard]] std::shared_ptr<Segment> find_first(SegmentNumber from, SegmentNumber last);
  /// The header of such a segment, at less cost than mapping it.
  [[nodiscard]] std::optional<SegmentHeader> header(SegmentNumber number,
                                                    base::Disk disk = base::Disk::wait);
  /// Where its records end: at `tail`, or after its end mark. Reading further would fill holes,
  /// which on a full tmpfs is SIGBUS.
  [[nodiscard]] std::uint32_t end_of(const Segment& segment, Place tail);

  /// Offers a mapping made elsewhere, for as long as its owner keeps it.
  void share(const std::shared_ptr<Segment>& segment);
  void release_before(SegmentNumber number);

  [[nodiscard]] const Directory& directory() const noexcept { return directory_; }

 private:
  static constexpr std::size_t recent_max = 8;

  [[nodiscard]] std::shared_ptr<Segment> find_mapped(SegmentNumber number);

  const Directory& directory_;
  std::mutex mutex_;
  std::map<SegmentNumber, std::weak_ptr<Segment>> mapped_;
  std::deque<std::shared_ptr<Segment>> recent_;
};

}  // namespace fanwire::journal
