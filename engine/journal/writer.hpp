#pragma once

#include "journal/preparer.hpp"

namespace fanwire::journal {

/// Appends to the journal, on the sequencer's thread. Messages are written by Batch, inline,
/// through the AppendPoint; this moves that point from segment to segment.
class Writer {
 public:
  /// Starts the segment `first`. It keeps the end of what is committed in `written`.
  Writer(detail::AppendPoint& point, Progress& progress, SharedMark& written, Preparer& preparer,
         Segment& first, Sequence next_sequence, std::uint64_t bytes_before) noexcept;

  [[nodiscard]] bool has_room(std::size_t stride) const noexcept {
    return stride <= static_cast<std::size_t>(limit() - point_.next);
  }
  /// Leaves room for the end mark.
  [[nodiscard]] std::byte* limit() const noexcept {
    return segment_->data() + segment_->size() - sizeof(Record);
  }
  /// Of the last message, that of the open burst included.
  [[nodiscard]] TimeNs last_time() const noexcept;
  /// Moves to the next segment. No burst may be open. `last_time` is as it was before the last one
  /// ended, since the point's time may already be that of the message which did not fit.
  Status roll(TimeNs last_time) noexcept;
  [[nodiscard]] bool can_roll_at_once() const noexcept { return segment_->next != nullptr; }
  [[nodiscard]] SegmentNumber segment() const noexcept { return segment_->number(); }
  /// Adds a record, for which there must be room, to the open burst.
  void append(const Control& record) noexcept;

  /// Announces the burst, which must be committed.
  Mark end_burst() noexcept {
    point_.burst = point_.next;
    const Mark tail{place_at(segment_->number(), offset()), next_sequence()};
    written_.store(tail);
    last_time_ = point_.time;
    return tail;
  }
  [[nodiscard]] Sequence next_sequence() const noexcept { return first_sequence_ + point_.index; }

  void close() { segment_->close_at(offset(), next_sequence(), point_.time); }

 private:
  [[nodiscard]] std::uint32_t offset() const noexcept {
    return static_cast<std::uint32_t>(point_.next - segment_->data());
  }
  void start(Segment& segment, Sequence first_sequence, std::uint64_t bytes_before) noexcept;

  detail::AppendPoint& point_;
  Progress& progress_;
  SharedMark& written_;
  Preparer& preparer_;
  Segment* segment_ = nullptr;
  Sequence first_sequence_ = 0;
  TimeNs last_time_;  // No committed message is later.
};

}  // namespace fanwire::journal
