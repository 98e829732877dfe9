#include "client/harvest.hpp"

namespace fanwire::client {

Harvest::Harvest() : deliveries_(spare + deliveries_max + 1), offsets_(offsets_max) {
  soft_end_ = deliveries_.data() + spare + deliveries_max;
  held_.reserve(8);
  clear();
}

void Harvest::add_event(Event event) {
  if (end_ + 1 >= deliveries_.data() + deliveries_.size()) {
    const std::ptrdiff_t used = end_ - begin_;
    deliveries_.resize(2 * deliveries_.size());
    begin_ = deliveries_.data() + spare;
    end_ = begin_ + used;
    soft_end_ = begin_ + deliveries_max;
  }
  has_extras_ = true;
  if (events_used_ == events_.size()) events_.emplace_back();
  const Event& stored = events_[events_used_++] = std::move(event);
  add({nullptr, nullptr, &stored.tag, 0, {}, &stored, 1, 1});
}

std::string_view Harvest::keep(std::string_view text) {
  has_extras_ = true;
  if (texts_used_ == texts_.size()) texts_.emplace_back();
  return texts_[texts_used_++].assign(text);
}

void Harvest::hold(std::shared_ptr<journal::Segment> segment) {
  has_extras_ = true;
  held_.push_back(std::move(segment));
}

void Harvest::drop_extras() noexcept {
  events_used_ = texts_used_ = 0;
  held_.clear();
  has_extras_ = false;
}

// A delivery is split in two: the rest of that subscription's run, then the other subscriptions.
// The first half has a single tag and so never splits again, which makes one spare place enough.
void Harvest::keep_after(detail::DeliveryPlace place) noexcept {
  begin_ += place.delivery;
  detail::Delivery rest = *begin_;
  begin_->tags += place.tag + 1;
  begin_->tag_count -= place.tag + 1;
  if (begin_->tag_count == 0) ++begin_;
  if (place.item + 1 == rest.count) return;
  rest.tags += place.tag;
  rest.tag_count = 1;
  rest.offsets += place.item + 1;
  rest.count -= place.item + 1;
  *--begin_ = rest;
}

}  // namespace fanwire::client
