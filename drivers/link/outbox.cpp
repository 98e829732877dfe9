#include "link/outbox.hpp"

#include <algorithm>

namespace fanwire::link {

Outbox::Outbox(port::Port& port, std::size_t datagrams_max)
    : port_(port),
      datagrams_max_(std::max<std::size_t>(datagrams_max, 1)),
      bytes_(new std::byte[datagrams_max_ * datagram_bytes_limit]) {
  queued_.reserve(datagrams_max_);
}

bool Outbox::send() {
  if (queued_.empty()) return true;
  taken_ += port_.send(std::span(queued_).subspan(taken_));
  if (taken_ < queued_.size()) return false;
  queued_.clear();
  taken_ = used_ = 0;
  return true;
}

}  // namespace fanwire::link
