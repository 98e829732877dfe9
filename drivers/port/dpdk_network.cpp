#include "port/dpdk_network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "port/clock.hpp"
#include "port/dpdk_port.hpp"

namespace fanwire::port {
namespace {

static_assert(device_ports_max <= Igmp::memberships_max);

std::unique_ptr<DpdkDevice> open_device(const NetworkOptions& options) {
  check(options);
  return std::make_unique<DpdkDevice>(options);
}

/// Of two ports that want a datagram, it goes to the one for which this is higher.
int exactness(Endpoint local) noexcept {
  return (local.port != 0 ? 2 : 0) + (local.address != 0 ? 1 : 0);
}

}  // namespace

std::unique_ptr<Network> open_network(const NetworkOptions& options) {
  if (!options.nic.empty()) return std::make_unique<DpdkNetwork>(options);
  check(options);
  return open_socket_network(options);
}

DpdkNetwork::DpdkNetwork(const NetworkOptions& options, const Clock& clock)
    : DpdkNetwork(open_device(options), nullptr, options, clock) {}

DpdkNetwork::DpdkNetwork(DpdkDevice& device, const NetworkOptions& options, const Clock& clock)
    : DpdkNetwork(nullptr, &device, options, clock) {}

DpdkNetwork::DpdkNetwork(std::unique_ptr<DpdkDevice> owned, DpdkDevice* borrowed,
                         const NetworkOptions& options, const Clock& clock)
    : owned_(std::move(owned)),
      device_(owned_ ? *owned_ : *borrowed),
      verify_checksums_(options.verify_checksums && !device_.features().replays_capture),
      ports_max_(std::min(options.ports_max, device_ports_max)),
      log_(options.log),
      clock_(clock ? clock : steady_now),
      now_(clock_()),
      transmitter_(device_),
      host_(device_.features().mac, options, static_cast<std::uint32_t>(random_()), transmitter_) {
  if (device_.features().timestamp_flag != 0 && device_.read_clock()) {
    nic_clock_ = NicClock(true);
    clock_reading_due_ = now_;
  }
  do_chores();
}

DpdkNetwork::~DpdkNetwork() { host_.igmp().finish(now_); }

std::unique_ptr<Port> DpdkNetwork::open_line(const LineOptions& options) {
  check(options);
  LineOptions line = options;
  Endpoint& destination = line.destination;
  const std::uint32_t own = host_.station().ip.address;
  if (destination.address == 0 && destination.port != 0) destination.address = own;
  if (!destination.multicast() && destination.address != 0) {
    if (own != 0) {
      check_own(destination.address);
    } else if (log_ && !device_.features().replays_capture) {
      log_(fmt::format("without --ip, {} answers no ARP, so senders to {} need a static entry",
                       device_.name(), address_text(destination.address)));
    }
  }
  return std::make_unique<DpdkPort>(*this, line, SenderOptions{}.multicast_ttl);
}

std::unique_ptr<Port> DpdkNetwork::open_sender(const SenderOptions& options) {
  check(options);
  const std::uint32_t own = host_.station().ip.address;
  if (own == 0) {
    throw Error(fmt::format("{} needs an address of its own (--ip) to send from", device_.name()));
  }
  if (options.local.address != 0) check_own(options.local.address);
  const Endpoint local{own, options.local.port != 0 ? options.local.port : free_port_number()};
  auto port = std::make_unique<DpdkPort>(*this, LineOptions{local}, options.multicast_ttl);
  port->origin_.bulk = options.bulk;
  return port;
}

void DpdkNetwork::check_own(std::uint32_t address) const {
  const std::uint32_t own = host_.station().ip.address;
  if (address != own) {
    throw Error(fmt::format("cannot listen on {}: the address of {} is {}", address_text(address),
                            device_.name(), address_text(own)));
  }
}

void DpdkNetwork::keep_route(std::uint32_t address) {
  now_ = clock_();
  if (is_group(address) || host_.keep_route(address, now_)) return;
  const InterfaceAddress& own = host_.station().ip;
  const bool beyond = is_wire_host(address) && !own.contains(address);
  throw Error(fmt::format("{} cannot reach {} from --ip {}/{}: {}", device_.name(),
                          address_text(address), address_text(own.address), own.prefix_bits,
                          beyond ? "it is outside that subnet, and there is no --gateway"
                                 : "it is not another host on the wire"));
}

std::uint16_t DpdkNetwork::free_port_number() {
  // At random, so that answers meant for an earlier run seldom reach this one.
  std::uniform_int_distribution<std::uint16_t> dynamic_range(49'152, 65'535);
  for (;;) {
    const std::uint16_t number = dynamic_range(random_);
    const auto has_it = [number](const DpdkPort* port) { return port->local().port == number; };
    if (std::ranges::none_of(ports_, has_it)) return number;
  }
}

std::optional<InterfaceAddress> DpdkNetwork::subnet_of(std::uint32_t address) const {
  const InterfaceAddress& own = host_.station().ip;
  if (own.address == 0 || (address != 0 && address != own.address)) return std::nullopt;
  return own;
}

std::optional<NicCounters> DpdkNetwork::nic_counters() const { return device_.counters(); }
std::vector<NamedCounter> DpdkNetwork::driver_counters() const { return device_.driver_counters(); }

void DpdkNetwork::attach(DpdkPort& port) {
  const auto& [destination, source] = port.wanted_;
  if (ports_.size() == ports_max_) {
    throw Error(
        fmt::format("{} has {} ports open, the most it can", device_.name(), ports_.size()));
  }
  for (const DpdkPort* const other : ports_) {
    const std::uint32_t others_source = other->wanted_.source;
    if (other->local() == destination &&
        (source == others_source || source == 0 || others_source == 0)) {
      throw Error(fmt::format("cannot listen on {}: it is already in use on {}",
                              to_string(destination), device_.name()));
    }
  }
  ports_.push_back(&port);
  try {
    arrange_ports();
    now_ = clock_();
    if (destination.multicast()) host_.igmp().join(destination.address, source, now_);
  } catch (...) {
    ports_.pop_back();
    throw;
  }
}

void DpdkNetwork::detach(DpdkPort& port) noexcept {
  const auto& [destination, source] = port.wanted_;
  std::erase(ports_, &port);
  std::erase(port.carrier_->riders_, &port);
  for (DpdkPort* const other : ports_) {
    if (other->carrier_ != &port) continue;
    other->carrier_ = other;
    other->line_ = 0;
  }
  transmitter_.forget(port.origin_);
  now_ = clock_();
  if (destination.multicast()) host_.igmp().leave(destination.address, source, now_);
  try {
    arrange_ports();
  } catch (const Error&) {
    // A filter that stays too wide loses nothing.
  }
}

void DpdkNetwork::arrange_ports() {
  std::vector<std::uint32_t> groups;
  for (DpdkPort* const port : ports_) {
    const Endpoint local = port->local();
    port->yields_ = std::ranges::any_of(ports_, [&](const DpdkPort* other) {
      return exactness(other->local()) > exactness(local);
    });
    if (local.multicast() || local.address == 0) groups.push_back(local.address);
  }
  for (DpdkPort* const port : ports_) {
    port->plain_ = port->vlan_ == 0 && !port->yields_ && port->carrier_ == port &&
                   std::ranges::none_of(port->riders_, &DpdkPort::yields_);
  }
  if (!groups.empty()) groups.push_back(all_hosts_group);
  device_.accept_multicast(std::move(groups));
}

DpdkPort* DpdkNetwork::port_for(const Datagram& datagram) const noexcept {
  DpdkPort* best = nullptr;
  for (DpdkPort* const port : ports_) {
    if (!port->wants(datagram)) continue;
    if (!port->yields_) return port;
    if (best == nullptr || exactness(port->local()) > exactness(best->local())) best = port;
  }
  return best;
}

void DpdkNetwork::on_other_frame(Bytes frame, std::uint16_t vlan, FrameKind kind) noexcept {
  if (kind == FrameKind::other) {
    now_ = clock_();
    kind = host_.on_frame(frame, vlan, now_);
    transmitter_.settle(host_, now_);
  }
  PortCounters& counters = ports_.front()->counters_;
  ++counters.frames;
  count_skipped(counters, kind);
}

bool DpdkNetwork::unblock() noexcept {
  // Frames are safer in the NIC's queue than over the edge of an inbox, unless its port is not
  // read.
  bool blocked = !running_;
  for (DpdkPort* const port : ports_) {
    if (port->crowded() && port->patience_ != 0) {
      --port->patience_;
      blocked = true;
    }
  }
  read_blocked_ = blocked;
  return !blocked;
}

void DpdkNetwork::do_chores() {
  constexpr std::uint32_t polls_per_chore = 128;
  polls_until_chores_ = polls_per_chore;
  running_ = device_.keep_running();
  if (!running_) {
    read_blocked_ = true;
    return;
  }
  now_ = clock_();
  const DpdkLink& link = device_.link();
  if (const std::uint32_t rises = link.rises(); rises != link_rises_ && link.up()) {
    link_rises_ = rises;
    host_.on_link_up(now_);
  }
  if (host_.next_deadline() <= now_) {
    host_.on_timer(now_);
    transmitter_.settle(host_, now_);
  }
  transmitter_.flush();
  if (clock_reading_due_ <= now_) follow_nic_clock();
}

void DpdkNetwork::follow_nic_clock() noexcept {
  constexpr std::chrono::milliseconds interval(100);
  constexpr std::chrono::milliseconds retry_interval(1);
  constexpr std::chrono::microseconds reading_time_max(20);  // More means that it was interrupted.
  const Instant before = steady_now();
  const std::optional<std::uint64_t> ticks = device_.read_clock();
  const TimeNs utc = wall_clock_.now();
  const Instant after = steady_now();
  const bool sound = ticks && after - before <= reading_time_max;
  const Instant half = (after - before) / 2;
  if (sound) nic_clock_.on_reading({*ticks, before + half, utc - half.count()});
  clock_reading_due_ = now_ + (sound ? interval : retry_interval);
}

}  // namespace fanwire::port
