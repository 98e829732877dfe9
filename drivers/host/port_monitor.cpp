#include "host/port_monitor.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <mutex>

#include "host/placement.hpp"

namespace fanwire::host {

PortMonitor::PortMonitor(const port::Port& port, Stream& stream, const EngineOptions& engine)
    : port_(port),
      dropped_(stream.counter("port_dropped")),
      link_up_(stream.counter("port_link_up")),
      log_(engine.log) {
  link_up_.set(1);
  look();
  thread_ = std::jthread([this, cpu = engine.cpu](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds period(250);
    if (cpu) keep_thread_off(*cpu);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    while (!sleeper.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) look();
  });
}

void PortMonitor::look() {
  const std::uint64_t dropped = port_.dropped();
  dropped_.set(dropped);
  // Each line needs the total to have doubled, so steady loss cannot flood the log.
  if (dropped > 2 * dropped_logged_) {
    log_(fmt::format("the port has dropped {} frames for want of room", dropped));
    dropped_logged_ = dropped;
  }
  const std::uint64_t up = port_.link_up() ? 1 : 0;
  if (up != link_up_.value()) {
    log_(up != 0 ? "the port's link is up" : "the port's link is down");
    link_up_.set(up);
  }
}

}  // namespace fanwire::host
