#include "journal/segment_cache.hpp"

namespace fanwire::journal {

std::shared_ptr<Segment> SegmentCache::find_mapped(SegmentNumber number) {
  std::shared_ptr<Segment> segment;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = mapped_.find(number); known != mapped_.end()) {
      segment = known->second.lock();
    }
  }
  // One that was mapped ahead and never started may since have been replaced by a later engine.
  return segment && segment->started() ? segment : nullptr;
}

std::optional<SegmentHeader> SegmentCache::header(SegmentNumber number, base::Disk disk) {
  const auto segment = find_mapped(number);
  return segment ? segment->header() : directory_.read_header(number, disk);
}

std::uint32_t SegmentCache::end_of(const Segment& segment, Place tail) {
  if (segment.number() == segment_of(tail)) return std::min(offset_of(tail), segment.size());
  const auto next = header(segment.number() + 1);
  return next ? std::min(segment.header().end_before(*next), segment.size()) : segment.size();
}

std::shared_ptr<Segment> SegmentCache::find(SegmentNumber number) {
  std::shared_ptr<Segment> segment = find_mapped(number);
  // The header by a read first, as a fault on a cold mapping would fetch megabytes.
  if (segment || !directory_.read_header(number)) return segment;
  segment = Segment::open(directory_, number);
  if (!segment || !segment->started()) return nullptr;
  share(segment);

  std::shared_ptr<Segment> unmapped_outside_the_lock;
  const std::scoped_lock lock(mutex_);
  recent_.push_back(segment);
  if (recent_.size() > recent_max) {
    unmapped_outside_the_lock = std::move(recent_.front());
    recent_.pop_front();
  }
  return segment;
}

std::shared_ptr<Segment> SegmentCache::find_first(SegmentNumber from, SegmentNumber last) {
  if (from > last) return nullptr;
  if (auto segment = find(from)) return segment;
  for (const SegmentNumber number : directory_.segments()) {
    if (number < from || number > last) continue;
    if (auto segment = find(number)) return segment;
  }
  return nullptr;
}

void SegmentCache::share(const std::shared_ptr<Segment>& segment) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(mapped_, [](const auto& entry) { return entry.second.expired(); });
  mapped_[segment->number()] = segment;
}

void SegmentCache::release_before(SegmentNumber number) {
  std::deque<std::shared_ptr<Segment>> unmapped_outside_the_lock;
  const std::scoped_lock lock(mutex_);
  unmapped_outside_the_lock = recent_;
  std::erase_if(recent_, [&](const auto& segment) { return segment->number() < number; });
}

}  // namespace fanwire::journal
