#include "host/port_monitor.hpp"

#include <fmt/core.h>

#include "base/threads.hpp"
#include "cascade/bell.hpp"
#include "host/placement.hpp"

namespace fanwire::host {
namespace {

constexpr std::string_view dropped_text = "frames dropped for want of room";

}  // namespace

PortMonitor::PortMonitor(const port::Network& network, const port::Port& any, const Roster& roster,
                         const EngineOptions& engine)
    : network_(network), any_(any), roster_(roster), log_(engine.log) {
  look();
  const auto watch = [this, place = placer(engine.cpu)](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds period(250);
    place();
    while (cascade::rest(stop, period)) look();
  };
  thread_ = base::start_stoppable("fw-port-watch", watch);
}

void PortMonitor::look() {
  if (const std::optional<port::NicCounters> nic = network_.nic_counters()) {
    look_at_nic(*nic);
  } else {
    look_at_sockets();
  }
  look_at_link();
}

void PortMonitor::look_at_nic(const port::NicCounters& nic) {
  set_all("port_dropped", nic.dropped);
  set_all("nic_dropped", nic.dropped);
  set_all("nic_pool_empty", nic.pool_empty);
  set_all("nic_receive_errors", nic.receive_errors);
  set_all("nic_send_errors", nic.send_errors);
  set_all("nic_resets", nic.resets);
  for (const auto& [name, value] : network_.driver_counters()) set_all("driver_" + name, value);
  log_growth(nic.dropped, dropped_logged_, dropped_text);
  log_growth(nic.pool_empty, pool_empty_logged_, "times that the NIC found no free buffer");
}

void PortMonitor::look_at_sockets() {
  std::uint64_t total = 0;
  roster_.for_each([&](Stream& stream, const StreamPorts& ports) {
    std::uint64_t dropped = 0;
    for (const auto& line : ports.lines) dropped += line->dropped();
    for (const port::Port* other : {ports.feed_request.get(), ports.upstream.get()}) {
      if (other != nullptr) dropped += other->dropped();
    }
    stream.counter("port_dropped").set(dropped);
    total += dropped;
  });
  log_growth(total, dropped_logged_, dropped_text);
}

/// Ports share the one device's link, and sockets have none to lose.
void PortMonitor::look_at_link() {
  const bool up = any_.link_up();
  if (up != link_up_) log_(up ? "the port's link is up" : "the port's link is down");
  link_up_ = up;
  set_all("port_link_up", up ? 1 : 0);
}

void PortMonitor::set_all(std::string_view counter, std::uint64_t value) const {
  roster_.for_each([&](Stream& stream, const StreamPorts&) { stream.counter(counter).set(value); });
}

/// Each line needs the total to have doubled, so steady loss cannot flood the log.
void PortMonitor::log_growth(std::uint64_t value, std::uint64_t& logged,
                             std::string_view what) const {
  if (value <= 2 * logged) return;
  log_(fmt::format("{}: {}", what, value));
  logged = value;
}

}  // namespace fanwire::host
