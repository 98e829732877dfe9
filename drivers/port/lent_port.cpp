#include "port/lent_port.hpp"

namespace fanwire::port {
namespace {

// A live message waits behind what is queued, and the owner's next frame behind a burst. What comes
// in is small, but from many peers at once.
constexpr Ferry::Sizes sizes{.outgoing = 128, .incoming = 1024, .burst = 8};

}  // namespace

LentPort::LentPort(Port& port)
    : port_(port), local_(port.local()), ferry_(port, sizes, bell_, unsent_) {}

LentPort::~LentPort() { drain(); }

void LentPort::drain() {
  while (ferry_.carry_out() != 0) {
  }
}

Input& LentPort::lend() noexcept {
  owner_ = std::this_thread::get_id();
  return ferry_;
}

std::size_t LentPort::payload_bytes_max() const {
  return std::min(port_.payload_bytes_max(), DatagramQueue::payload_bytes_max);
}

std::span<const Datagram> LentPort::receive() {
  ferry_.stop_awaiting();
  if (held_ != 0) ferry_.incoming().pop(held_);
  held_ = 0;
  for (const Outgoing& queued : ferry_.incoming().front()) {
    burst_[held_++] = {queued.payload, queued.destination, local_};
  }
  return std::span(burst_).first(held_);
}

std::size_t LentPort::send(std::span<const Outgoing> datagrams) {
  if (owner_ == std::this_thread::get_id()) [[unlikely]] {
    drain();
    return port_.send(datagrams);
  }
  DatagramQueue& queue = ferry_.outgoing();
  std::size_t taken = 0;
  for (const Outgoing& datagram : datagrams) {
    std::byte* const space = queue.slot();
    if (space == nullptr) break;
    // The port drops and counts one that is for nobody, as it would have this one.
    const bool fits = datagram.payload.size() <= DatagramQueue::payload_bytes_max;
    if (fits) std::copy(datagram.payload.begin(), datagram.payload.end(), space);
    queue.push(fits ? datagram.payload.size() : 0, fits ? datagram.destination : Endpoint{});
    ++taken;
  }
  if (taken != 0) ferry_.hand_over();
  return taken;
}

Input::Wakeup LentPort::wakeup() {
  bell_.silence();
  ferry_.await(Ferry::News::datagram);
  Input::Wakeup wakeup{bell_.descriptor()};
  if (ferry_.incoming().size() > held_) wakeup.within = std::chrono::nanoseconds(0);
  return wakeup;
}

}  // namespace fanwire::port
