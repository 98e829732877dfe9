#pragma once

#include <atomic>

#include "base/shared_pair.hpp"
#include "journal/format.hpp"

namespace fanwire::journal {

using SharedMark = base::SharedPair<Mark>;

/// How far the journal reaches. An engine shares it with its clients, read-only.
struct Progress {
  /// The end of what may be read. The writer stores it just after each commit or, under
  /// Sync::always, the committer after each flush.
  alignas(128) SharedMark tail;
  /// Stored before the end mark that leads to that segment.
  alignas(128) std::atomic<SegmentNumber> newest_segment{0};
  /// The flusher writes these four.
  alignas(128) std::atomic<SegmentNumber> oldest_segment{1};
  std::atomic<Sequence> durable_sequence{0};
  /// Every message before this time is before the tail. A replica takes it from its upstream.
  std::atomic<TimeNs> settled_time{0};
  /// Some message had the empty key, as is known before retention can remove it.
  std::atomic<bool> had_keyless{false};
  /// As in Summary. A replica is opened again for each leap, so it does not change.
  std::atomic<Sequence> leapt_to{0};
  /// Why the writer was refused a new segment, until there is one.
  std::atomic<Status> refusal{Status::ok};
  /// Under Sync::always: a flush has failed, so the tail moves no more.
  std::atomic<bool> broken{false};

  [[nodiscard]] Status stall() const noexcept {
    return broken ? Status::journal_failed : refusal.load();
  }
};
static_assert(sizeof(Progress) == 384);

}  // namespace fanwire::journal
