#include "feed/feed_inputs.hpp"

namespace fanwire::feed {
namespace {

Input::Wakeup wakeup_of(port::Port& port, const FeedHandler& handler) {
  Input::Wakeup wakeup = port.wakeup();
  if (const auto due = handler.due_in(); due && (!wakeup.within || *due < *wakeup.within)) {
    wakeup.within = due;
  }
  return wakeup;
}

}  // namespace

Input::Wakeup LineInput::wakeup() {
  idle_polls_ = idle_polls_per_timer - 1;  // The first poll after the sleep runs the timer.
  return wakeup_of(port_, handler_);
}

std::size_t RequestInput::poll() {
  const std::span<const port::Datagram> burst = port_.receive();
  handler_.on_answers(burst, server_);
  return burst.size() + send_requests();
}

Input::Wakeup RequestInput::wakeup() { return wakeup_of(port_, handler_); }

std::size_t RequestInput::send_requests() {
  std::size_t count = 0;
  for (; count < port::burst_max; ++count) {
    const port::Outgoing request = {handler_.take_request(), server_};
    if (request.payload.empty()) break;
    port_.send({&request, 1});  // One that it cannot take is as good as lost, and is tried again.
  }
  return count;
}

}  // namespace fanwire::feed
