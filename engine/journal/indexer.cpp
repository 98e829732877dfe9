#include "journal/indexer.hpp"

#include <tuple>

#include "base/error.hpp"

namespace fanwire::journal {

using Check = IndexBuilder::Check;

Indexer::Indexer(SegmentCache& segments, const Progress& progress, const base::Placement& placement,
                 Log log)
    : segments_(segments),
      progress_(progress),
      log_(std::move(log)),
      following_(progress.newest_segment),
      reached_(place_at(following_, first_record_offset)),
      unchecked_(following_ - 1),
      thread_(placement.start("fw-index", [this] { run(); })) {}

void Indexer::prompt() noexcept {
  if (progress_.tail.load().place < reached_ + Block::growing_stretch_bytes_min) return;
  wanted_ = true;
  park_.fence_and_wake();
}

void Indexer::complain(SegmentNumber number, bool damaged) {
  {
    const std::scoped_lock lock(mutex_);
    complaints_[number] |= damaged;
  }
  wanted_ = true;
  park_.fence_and_wake();
}

// The thread alone would be too late: it gives way to the very replays that wait for it.
bool Indexer::catch_up_if_shared(Place place, base::Disk disk) {
  constexpr unsigned scans_per_index = 3;  // Indexing a record costs about as much.
  if (place < reached_) return false;
  {
    const std::scoped_lock lock(mutex_);
    scans_repeated_ = place > scanned_until_ ? 0 : scans_repeated_ + 1;
    scanned_until_ = std::max(scanned_until_, place);
    if (scans_repeated_ < scans_per_index) return false;
    scans_repeated_ = 0;
  }
  if (disk == base::Disk::wait) return catch_up(place);
  demand_ = place;
  return false;
}

bool Indexer::catch_up(Place place) {
  if (place < reached_) return true;
  try {
    IndexBuilder builder(segments_.directory());
    while (reached_ <= place && follow(builder, false)) {
    }
  } catch (const std::exception&) {
    return false;  // The thread meets the same error, and logs it.
  }
  return reached_ > place;
}

void Indexer::stop() noexcept {
  stopping_ = true;
  park_.fence_and_wake();
  if (thread_.joinable()) thread_.join();
}

void Indexer::finish() noexcept {
  stop();
  try {
    builder_.emplace(segments_.directory());
    while (follow(*builder_, true)) {
    }
  } catch (const std::exception&) {
    return;  // The next engine does it.
  }
}

void Indexer::run() {
  // Nothing announces that a disk has room again.
  constexpr std::chrono::seconds retry_after{1};
  std::string last_error;
  // Nobody waits for it, so on a shared core live work comes first. Linux has this per thread.
  constexpr int niceness = 10;
  std::ignore = nice(niceness);
  for (;;) {
    park_.await([&] { return stopping_ || wanted_; });
    if (stopping_) return;
    wanted_ = false;
    try {
      builder_.emplace(segments_.directory());
      while (!stopping_ && work()) {
      }
    } catch (const std::exception& error) {
      if (std::exchange(last_error, error.what()).empty()) {
        log_(fmt::format("{}: {}; replays scan meanwhile", segments_.directory().stream(),
                         last_error));
      }
      park_.await([&] { return stopping_.load(); }, base::SteadyClock::now() + retry_after);
      wanted_ = true;
    }
    builder_.reset();
  }
}

bool Indexer::work() {
  if (follow(*builder_, false)) return true;
  std::unique_lock lock(mutex_);
  if (!complaints_.empty()) {
    const auto complaint = complaints_.extract(complaints_.begin());
    lock.unlock();
    look_into(complaint.key(), complaint.mapped() ? Check::whole : Check::headers);
    return true;
  }
  lock.unlock();
  if (unchecked_ < progress_.oldest_segment) return false;
  repair(unchecked_, Check::headers);
  --unchecked_;
  return true;
}

void Indexer::look_into(SegmentNumber number, Check check) {
  std::unique_lock lock(following_mutex_);
  if (number < following_) {
    lock.unlock();
    return repair(number, check);
  }
  const auto header = number == following_ ? segments_.header(following_) : std::nullopt;
  if (header &&
      !IndexBuilder::is_complete(segments_.directory(), *header, followed_.end.begin, check)) {
    followed_ = {};
  }
}

bool Indexer::follow(IndexBuilder& builder, bool last_time) {
  const std::scoped_lock lock(following_mutex_);
  const Place tail = progress_.tail.load().place;
  const bool finished = following_ < segment_of(tail);
  if (const auto segment = segments_.find(following_)) {
    builder.extend(
        followed_, Directory::index_name(following_), *segment, segments_.end_of(*segment, tail),
        finished || last_time ? Block::stretch_bytes_min : Block::growing_stretch_bytes_min);
  }
  // Retention may have passed meanwhile, and it does not come back.
  if (following_ < progress_.oldest_segment)
    segments_.directory().remove_file(Directory::index_name(following_));
  if (finished) {
    ++following_;
    followed_ = {};
  }
  reached_ = place_at(following_, followed_.end.begin);
  return finished;
}

void Indexer::repair(SegmentNumber number, Check check) {
  const Place tail = progress_.tail.load().place;
  if (IndexBuilder::needs_repair(segments_, number, tail, check) &&
      builder_->rebuild(segments_, number, tail) && check == Check::whole) {
    log_(fmt::format("{}: {} was damaged, and is built again", segments_.directory().stream(),
                     Directory::index_name(number)));
  }
}

}  // namespace fanwire::journal
