#pragma once

#include <deque>
#include <vector>

#include "fanwire/detail/delivery.hpp"
#include "journal/segment.hpp"
#include "ring/entry.hpp"

namespace fanwire::client {

/// What one poll has found, in the order in which its handlers will see it.
class Harvest {
 public:
  static constexpr std::uint32_t run_max = ring::Entry::span_messages_max;

  Harvest();

  /// Room for one more run. Events may always be added.
  [[nodiscard]] bool has_room() const noexcept {
    return end_ < soft_end_ && offsets_used_ <= offsets_max - run_max;
  }
  [[nodiscard]] bool half_full() const noexcept {
    return end_ >= soft_end_ - deliveries_max / 2 || offsets_used_ >= offsets_max / 2;
  }

  void add(const detail::Delivery& delivery) noexcept { *end_++ = delivery; }
  /// Of the delivery that was added last.
  [[nodiscard]] std::uint32_t last_count() const noexcept { return end_[-1].count; }
  void add_event(Event event);

  /// Messages found by walking a segment.
  struct Run {
    const std::uint32_t* offsets;
    std::uint32_t count;
    std::uint32_t end;  ///< Where the walk stopped.
  };
  /// Walks from `offset` until `end`, `count_max` messages, or anything that a subscriber must act
  /// on: a gap, an end mark, or what is not yet committed. Only a reader that is `behind` fetches
  /// ahead, as one at the tail would take the writer's lines.
  template <bool Controls = false>
  [[nodiscard]] Run walk(const std::byte* segment, std::uint32_t offset, std::uint32_t end,
                         std::uint32_t count_max, bool behind) noexcept {
    using detail::Record;
    const std::byte* const ahead = segment + (behind ? prefetch_bytes : 0);
    std::uint32_t* const offsets = &offsets_[offsets_used_];
    std::uint32_t count = 0;
    std::size_t at = offset;
    // While sizes repeat, the next address need not wait for this record to arrive from memory.
    if (const std::uint32_t first = Record::at(segment + at).load_head();
        Record::is_message(first)) {
      const std::size_t stride = Record::stride_for(first & Record::length_mask);
      do {
        offsets[count++] = static_cast<std::uint32_t>(at);
        __builtin_prefetch(ahead + at);
        at += stride;
      } while (count < count_max && at < end && Record::at(segment + at).load_head() == first);
    }
    auto address = reinterpret_cast<std::uintptr_t>(segment + at);
    while (count < count_max && at < end) {
      const Record& record = *reinterpret_cast<const Record*>(address);  // NOLINT(*-int-to-ptr)
      const std::uint32_t head = record.load_head();
      if (Record::is_message(head)) [[likely]] {
        offsets[count++] = static_cast<std::uint32_t>(at);
        __builtin_prefetch(ahead + at);
        address = Record::after_message(address, head);
      } else if ((head & Record::committed) != 0 && record.kind() != detail::RecordKind::end &&
                 (Controls ? !journal::is_shared(record.kind())
                           : record.kind() != detail::RecordKind::gap)) {
        address += record.stride();
      } else {
        break;
      }
      at = address - reinterpret_cast<std::uintptr_t>(segment);
    }
    offsets_used_ += count;
    return {offsets, count, static_cast<std::uint32_t>(at)};
  }

  /// The same for `count` messages of one stride, whose records it need not wait for.
  [[nodiscard]] Run count_off(std::uint32_t offset, std::uint32_t stride,
                              std::uint32_t count) noexcept {
    std::uint32_t* const offsets = &offsets_[offsets_used_];
    for (std::uint32_t i = 0; i < count; ++i) offsets[i] = offset + i * stride;
    offsets_used_ += count;
    return {offsets, count, offset + count * stride};
  }

  /// Gives back the room of the last walk's last `count` offsets.
  void unwalk(std::uint32_t count) noexcept { offsets_used_ -= count; }

  /// A copy that lasts until the handlers are done.
  [[nodiscard]] std::string_view keep(std::string_view text);
  /// Keeps a mapping until the handlers are done with it.
  void hold(std::shared_ptr<journal::Segment> segment);

  [[nodiscard]] bool empty() const noexcept { return begin_ == end_; }
  [[nodiscard]] std::span<const detail::Delivery> deliveries() const noexcept {
    return {begin_, end_};
  }
  /// Drops all up to and including the call at `place`.
  void keep_after(detail::DeliveryPlace place) noexcept;
  void clear() noexcept {
    begin_ = end_ = deliveries_.data() + spare;
    offsets_used_ = 0;
    if (has_extras_) [[unlikely]] {
      drop_extras();
    }
  }

 private:
  static constexpr std::size_t prefetch_bytes = 8192;
  static constexpr std::size_t deliveries_max = 512;
  static constexpr std::size_t offsets_max = 8192;
  static constexpr std::size_t spare = 1;  // Before the first, for keep_after to split one in two.

  void drop_extras() noexcept;

  detail::Delivery* begin_ = nullptr;
  detail::Delivery* end_ = nullptr;
  detail::Delivery* soft_end_ = nullptr;
  std::uint32_t offsets_used_ = 0;
  bool has_extras_ = false;
  std::vector<detail::Delivery> deliveries_;
  std::vector<std::uint32_t> offsets_;
  std::deque<Event> events_;  // They are used again, so that control records allocate nothing.
  std::size_t events_used_ = 0;
  std::deque<std::string> texts_;  // Likewise.
  std::size_t texts_used_ = 0;
  std::vector<std::shared_ptr<journal::Segment>> held_;
};

}  // namespace fanwire::client
