#include "link/window.hpp"

#include <algorithm>
#include <bit>

#include "link/items.hpp"

namespace fanwire::link {

Window::Window(std::size_t datagrams, std::size_t datagram_bytes)
    : held_(std::bit_floor(std::clamp<std::size_t>(datagrams, 1, window_datagrams_max))),
      mask_(held_.size() - 1),
      datagram_bytes_(datagram_bytes),
      memory_(new std::byte[(held_.size() + 1) * datagram_bytes + items::slack_bytes]),
      untouched_(memory_.get() + datagram_bytes) {
  free_.reserve(held_.size() + 1);
  free_.push_back(memory_.get());
}

bool Window::keep(std::uint64_t number, std::size_t bytes, std::size_t carried) noexcept {
  if (number < received_ || has(number)) return false;
  held_[number & mask_] = {free_.back(), static_cast<std::uint16_t>(bytes),
                           static_cast<std::uint16_t>(carried)};
  free_.pop_back();
  if (free_.empty()) free_.push_back(std::exchange(untouched_, untouched_ + datagram_bytes_));
  while (received_ < limit() && has(received_)) ++received_;
  return true;
}

}  // namespace fanwire::link
