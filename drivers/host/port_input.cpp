#include "host/port_input.hpp"

namespace fanwire::host {

PortInput::PortInput(port::Port& port, feed::FeedHandler& handler, Stream& stream)
    : port_(port),
      handler_(handler),
      frames_(stream.counter("port_frames")),
      ignored_(stream.counter("port_ignored")),
      malformed_(stream.counter("port_malformed")),
      fragments_(stream.counter("port_fragments")) {}

std::size_t PortInput::poll() {
  const std::span<const port::Datagram> burst = port_.receive();
  if (!burst.empty()) handler_.on_datagrams(burst);
  // A shorter loop sees a frame sooner, so the chores are left out of most turns.
  constexpr std::uint32_t polls_per_chore = 32;
  if (++polls_ % polls_per_chore == 0) [[unlikely]] {
    if (burst.empty()) handler_.on_timer();
    export_counters();
  }
  return burst.size();
}

Input::Wakeup PortInput::wakeup() {
  handler_.on_timer();
  export_counters();
  Wakeup wakeup = port_.wakeup();
  if (const auto due = handler_.due_in(); due && (!wakeup.within || *due < *wakeup.within)) {
    wakeup.within = due;
  }
  return wakeup;
}

void PortInput::export_counters() {
  const port::PortCounters counters = port_.counters();
  frames_.set(counters.frames);
  ignored_.set(counters.ignored);
  malformed_.set(counters.malformed);
  fragments_.set(counters.fragments);
}

}  // namespace fanwire::host
