#include "port/simulated_port.hpp"

#include <algorithm>
#include <cmath>

namespace fanwire::port {

SimulatedPort::SimulatedPort(Simulation& simulation, Endpoint local, const Faults& faults)
    : simulation_(simulation), local_(local), faults_(faults) {
  simulation_.ports_.push_back(this);
}

SimulatedPort::~SimulatedPort() { std::erase(simulation_.ports_, this); }

std::span<const Datagram> SimulatedPort::receive() {
  arrived_.clear();
  burst_.clear();
  while (arrived_.size() < burst_max && !coming_.empty() &&
         coming_.begin()->first <= simulation_.now()) {
    arrived_.push_back(std::move(coming_.extract(coming_.begin()).mapped()));
  }
  for (const InFlight& each : arrived_) burst_.push_back({each.payload, each.source, local_});
  counters_.frames += burst_.size();
  return burst_;
}

std::size_t SimulatedPort::send(std::span<const Outgoing> datagrams) {
  const auto jitters = static_cast<std::uint64_t>(faults_.jitter.count()) + 1;
  for (const Outgoing& datagram : datagrams) {
    for (SimulatedPort* const port : simulation_.ports_) {
      if (port->local_ != datagram.destination || happens(faults_.loss)) continue;
      for (int copies = happens(faults_.duplication) ? 2 : 1; copies > 0; --copies) {
        const std::chrono::nanoseconds jitter(simulation_.random_() % jitters);
        port->coming_.emplace(simulation_.now() + faults_.delay + jitter,
                              InFlight{{datagram.payload.begin(), datagram.payload.end()}, local_});
      }
    }
  }
  return datagrams.size();
}

Input::Wakeup SimulatedPort::wakeup() {
  if (coming_.empty()) return {};
  return {.within = std::max(coming_.begin()->first, simulation_.now()) - simulation_.now()};
}

// The standard's distributions differ between libraries, and a seed should not.
bool SimulatedPort::happens(double chance) {
  return std::ldexp(static_cast<double>(simulation_.random_() >> 11), -53) < chance;
}

}  // namespace fanwire::port
