#include "host/port_input.hpp"

namespace fanwire::host {

using port::PortCounters;

PortTally::PortTally(port::Port& port, Stream& stream)
    : port_(port),
      entries_{{{&PortCounters::frames, stream.counter("port_frames")},
                {&PortCounters::ignored, stream.counter("port_ignored")},
                {&PortCounters::malformed, stream.counter("port_malformed")},
                {&PortCounters::fragments, stream.counter("port_fragments")},
                {&PortCounters::bad_checksums, stream.counter("port_bad_checksums")},
                {&PortCounters::overflowed, stream.counter("port_overflowed")},
                {&PortCounters::unsent, stream.counter("port_unsent")}}} {}

void PortTally::update() {
  const PortCounters now = port_.counters();
  for (const auto& [field, total] : entries_) total.add(now.*field - added_.*field);
  added_ = now;
}

std::vector<std::unique_ptr<Input>> line_inputs(std::span<const std::unique_ptr<port::Port>> lines,
                                                feed::FeedHandler& handler, Stream& stream) {
  std::vector<std::unique_ptr<Input>> inputs;
  for (std::size_t first = 0; first < lines.size();) {
    port::Port& port = *lines[first];
    std::uint8_t count = 1;
    while (first + count < lines.size() && port.carry(*lines[first + count], count)) ++count;
    inputs.push_back(std::make_unique<PortInput>(port, handler, stream, first, count));
    first += count;
  }
  return inputs;
}

}  // namespace fanwire::host
