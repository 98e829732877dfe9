#include "fanwire/detail/uplink.hpp"

namespace fanwire::detail {

void Inbox::make_room(std::size_t bytes, Sequence sequence) {
  if ((sequence ^ run_sequence_) >> 32 != 0) end_run();
  run_sequence_ = sequence;
  if (used_ + bytes <= bytes_.size()) return;
  bytes_.resize(std::max(2 * bytes_.size(), used_ + bytes));
  offsets_.resize(bytes_.size() / sizeof(Record));
}

void Inbox::end_run() {
  if (run_first_ == count_) return;
  reached_.pass((run_sequence_ >> 32 << 32) + Record::at(&bytes_[offsets_[count_ - 1]]).index);
  items_.push_back({reached_, static_cast<std::uint32_t>(run_first_),
                    static_cast<std::uint32_t>(count_ - run_first_)});
  run_first_ = count_;
}

void Inbox::reach(const Bookmark& bookmark) {
  end_run();
  if (bookmark.stream_id == 0 || bookmark.at.next < reached_.at.next) return;
  // At a fork the gaps are counted afresh.
  if (bookmark.at.next > reached_.at.next || bookmark.at.gaps >= reached_.at.gaps ||
      bookmark.epoch != reached_.epoch) {
    reached_ = bookmark;
  }
}

void Inbox::add(Event event) {
  reach(event.bookmark);
  event.bookmark = reached_;
  items_.push_back(
      {reached_, static_cast<std::uint32_t>(used_), 0, static_cast<std::uint32_t>(events_.size())});
  const Bytes name = as_bytes(event.control.name);
  const Bytes value = as_bytes(event.control.value);
  const std::size_t size = (name.size() + value.size() + 7) & ~std::size_t{7};
  make_room(size, run_sequence_);
  std::copy(value.begin(), value.end(), std::copy(name.begin(), name.end(), bytes_.data() + used_));
  used_ += size;
  events_.push_back(std::move(event));
}

void Inbox::pass(const Bookmark& bookmark) {
  const Bookmark before = reached();
  reach(bookmark);
  if (reached_ != before) items_.push_back({reached_});
}

Delivery Inbox::delivery_of(const Item& run, const std::uint64_t& tag,
                            KeyNames names) const noexcept {
  const Sequence base = (run.after.at.next - 1) >> 32 << 32;
  return {bytes_.data(), &offsets_[run.first], &tag, base, names, nullptr, run.count, 1};
}

Event Inbox::take_event(const Item& item) {
  Event event = std::move(events_[item.event.value_or(0)]);
  Control& control = event.control;
  const std::byte* const text = bytes_.data() + item.first;
  control.value = as_text({text + control.name.size(), control.value.size()});
  control.name = as_text({text, control.name.size()});
  return event;
}

void Inbox::clear() noexcept {
  used_ = count_ = run_first_ = 0;
  items_.clear();
  events_.clear();
}

}  // namespace fanwire::detail
