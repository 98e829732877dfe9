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

void LineInput::sort_by_line(std::span<const port::Datagram> burst) {
  if (burst.size() <= lines_) {  // Likely one packet's copies, of which only the first is urgent.
    for (const port::Datagram& each : burst) handler_.on_datagrams({&each, 1}, line_ + each.line);
    return;
  }
  // The line that came first goes first.
  for (std::size_t turn = 0; turn < lines_; ++turn) {
    const std::size_t line = (burst.front().line + turn) % lines_;
    std::size_t count = 0;
    for (const port::Datagram& each : burst) {
      sorted_[count] = each;
      count += each.line == line ? 1 : 0;
    }
    if (count != 0) handler_.on_datagrams(std::span(sorted_).first(count), line_ + line);
  }
}

void LineInput::on_idle() {
  for (std::size_t line = 0; line < lines_; ++line) handler_.on_idle(line_ + line);
}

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
