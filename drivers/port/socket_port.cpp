#include "port/socket_port.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "port/direct_line.hpp"
#include "port/socket_bursts.hpp"

namespace fanwire::port {
namespace {

template <class Value>
bool set_option(const base::Fd& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

template <class Value>
Value get_option(const base::Fd& socket, int name) {
  Value value{};
  socklen_t size = sizeof value;
  if (getsockopt(socket.get(), SOL_SOCKET, name, &value, &size) != 0) {
    base::fail_errno("cannot query a UDP socket");
  }
  return value;
}

void ask_for_buffer(const base::Fd& socket, int forced_name, int name, std::size_t bytes) {
  const auto size =
      static_cast<int>(std::min<std::size_t>(bytes, std::numeric_limits<int>::max() / 2));
  // Only a privileged process may exceed net.core.rmem_max or wmem_max.
  if (!set_option(socket, SOL_SOCKET, forced_name, size)) {
    set_option(socket, SOL_SOCKET, name, size);
  }
}

bool add_membership(const base::Fd& socket, const SocketOptions& options) {
  const in_addr group{htonl(options.destination.address)};
  const in_addr interface_address{htonl(options.interface_address)};
  if (options.source == 0) {
    return set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, ip_mreq{group, interface_address});
  }
  return set_option(socket, IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP,
                    ip_mreq_source{group, interface_address, {htonl(options.source)}});
}

void join_group(const base::Fd& socket, const SocketOptions& options) {
  // Several programs may take one group.
  if (set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) && add_membership(socket, options)) return;
  const int error = errno;
  const std::string action = "cannot join " + address_text(options.destination.address);
  if (error != ENODEV) throw base::SystemError(action, error);
  if (options.interface_address == 0) {
    throw Error(action + ": no route covers it, so name the interface by its address (--ip)");
  }
  throw Error(fmt::format("{}: no interface has the address {}", action,
                          address_text(options.interface_address)));
}

void set_up_multicast(const base::Fd& socket, const SocketOptions& options) {
  // Without this, a socket also gets what others have joined, on any interface and from any sender.
  if (!set_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0) ||
      !set_option(socket, IPPROTO_IP, IP_MULTICAST_TTL, int{options.multicast_ttl})) {
    base::fail_errno("cannot set a UDP socket's multicast options");
  }
  if (options.destination.multicast()) join_group(socket, options);
  if (!set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, in_addr{htonl(options.interface_address)})) {
    throw Error("no interface has the address " + address_text(options.interface_address));
  }
}

Endpoint bind_to(const base::Fd& socket, Endpoint endpoint) {
  sockaddr_in address = address_of(endpoint);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket.get(), generic, size) != 0 || getsockname(socket.get(), generic, &size) != 0) {
    const int error = errno;
    throw base::SystemError("cannot listen on " + to_string(endpoint), error);
  }
  return endpoint_of(address);
}

void set_up_bulk(const base::Fd& socket, Endpoint local) {
  if (!set_option(socket, SOL_UDP, UDP_GRO, 1) ||
      (local.address == INADDR_ANY && !set_option(socket, IPPROTO_IP, IP_PKTINFO, 1))) {
    base::fail_errno("cannot set a UDP socket's options for bulk traffic");
  }
}

Endpoint set_up(const base::Fd& socket, const SocketOptions& options) {
  constexpr std::size_t send_buffer_bytes = std::size_t{4} << 20;
  ask_for_buffer(socket, SO_RCVBUFFORCE, SO_RCVBUF, options.buffer_bytes);
  ask_for_buffer(socket, SO_SNDBUFFORCE, SO_SNDBUF, send_buffer_bytes);
  set_up_multicast(socket, options);
  if (options.bulk) set_up_bulk(socket, options.destination);
  return bind_to(socket, options.destination);
}

std::uint64_t drops_of(const base::Fd& socket) {
  using MemoryFigures = std::array<std::uint32_t, SK_MEMINFO_VARS>;
  return get_option<MemoryFigures>(socket, SO_MEMINFO)[SK_MEMINFO_DROPS];
}

}  // namespace

struct SocketPort::Impl {
  explicit Impl(const SocketOptions& options)
      : destination(set_up(socket, options)),
        incoming(destination, options.bulk),
        outgoing(socket.get(), destination, options.bulk) {
    if (!options.bulk) return;
    const auto set_up_twin = [like = options](const base::Fd& twin, Endpoint local) mutable {
      like.destination = local;
      like.bulk = false;
      set_up(twin, like);
    };
    direct.emplace(socket, destination, set_up_twin, drops_of);
  }

  base::Fd socket = base::Fd::or_throw(
      ::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "a UDP socket");
  Endpoint destination;
  PortCounters counters;
  SocketReader incoming;
  SocketWriter outgoing;
  std::optional<DirectLine> direct;
};

SocketPort::SocketPort(const SocketOptions& options) : impl_(std::make_unique<Impl>(options)) {}

SocketPort::~SocketPort() = default;

std::span<const Datagram> SocketPort::receive() {
  Impl& self = *impl_;
  const bool direct = self.direct && !self.incoming.holds_more();
  const auto burst =
      self.incoming.read(direct ? self.direct->for_receiving() : SocketInlet{self.socket.get()});
  if (direct) self.direct->on_received(burst);
  self.counters.frames += burst.size();
  return burst;
}

std::size_t SocketPort::send(std::span<const Outgoing> datagrams) {
  Impl& self = *impl_;
  const auto twin = self.direct ? self.direct->for_sending(datagrams) : std::nullopt;
  return self.outgoing.write(datagrams, twin, self.counters.unsent);
}

Input::Wakeup SocketPort::wakeup() {
  Impl& self = *impl_;
  Input::Wakeup wakeup{self.socket.get()};
  if (self.incoming.holds_more() || (self.direct && !self.direct->before_sleep())) {
    wakeup.within = std::chrono::nanoseconds(0);
  }
  return wakeup;
}

PortCounters SocketPort::counters() { return impl_->counters; }
Endpoint SocketPort::destination() const noexcept { return impl_->destination; }

std::uint64_t SocketPort::dropped() const {
  return drops_of(impl_->socket) + (impl_->direct ? impl_->direct->dropped() : 0);
}

std::size_t SocketPort::buffer_bytes() const {
  // The kernel doubles the figure, to allow for its own bookkeeping.
  return static_cast<std::size_t>(get_option<int>(impl_->socket, SO_RCVBUF)) / 2;
}

}  // namespace fanwire::port
