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

}  // namespace fanwire::host
