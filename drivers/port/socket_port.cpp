#include "port/socket_port.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <limits>

#include "port/descriptor.hpp"
#include "port/frame.hpp"

namespace fanwire::port {
namespace {

template <class Value>
bool set_option(const Descriptor& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

template <class Value>
Value get_option(const Descriptor& socket, int name) {
  Value value{};
  socklen_t size = sizeof value;
  if (getsockopt(socket.get(), SOL_SOCKET, name, &value, &size) != 0) {
    throw_errno("cannot query the feed's socket");
  }
  return value;
}

void ask_for_buffer(const Descriptor& socket, std::size_t bytes) {
  const auto size =
      static_cast<int>(std::min<std::size_t>(bytes, std::numeric_limits<int>::max() / 2));
  // Only a privileged process may exceed net.core.rmem_max.
  if (!set_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, size)) {
    set_option(socket, SOL_SOCKET, SO_RCVBUF, size);
  }
}

void join_group(const Descriptor& socket, const SocketOptions& options) {
  const ip_mreq request{{htonl(options.destination.address)}, {htonl(options.interface_address)}};
  // Several programs may take one group, and each only on the interface where it joined.
  if (set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) &&
      set_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0) &&
      set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, request)) {
    return;
  }
  const int error = errno;
  const std::string action = "cannot join " + address_text(options.destination.address);
  if (error != ENODEV) throw_errno(action, error);
  if (options.interface_address == 0) {
    throw Error(action + ": no route covers it, so name the interface by its address (--ip)");
  }
  throw Error(fmt::format("{}: no interface has the address {}", action,
                          address_text(options.interface_address)));
}

Endpoint endpoint_of(const sockaddr_in& address) {
  return {ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}

Endpoint bind_to(const Descriptor& socket, Endpoint endpoint) {
  sockaddr_in address{AF_INET, htons(endpoint.port), {htonl(endpoint.address)}, {}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket.get(), generic, size) != 0 || getsockname(socket.get(), generic, &size) != 0) {
    const int error = errno;
    throw_errno("cannot listen on " + to_string(endpoint), error);
  }
  return endpoint_of(address);
}

struct Slot {
  sockaddr_in source{};
  iovec vector{};
  std::array<std::byte, udp_payload_bytes_max> payload{};
};

}  // namespace

struct SocketPort::Impl {
  Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                    "cannot make a UDP socket"};
  Endpoint destination;
  PortCounters counters;
  std::array<mmsghdr, burst_max> headers{};
  std::array<Datagram, burst_max> burst;
  std::array<Slot, burst_max> slots;
};

SocketPort::SocketPort(const SocketOptions& options) : impl_(std::make_unique<Impl>()) {
  Impl& self = *impl_;
  ask_for_buffer(self.socket, options.buffer_bytes);
  if (options.destination.multicast()) join_group(self.socket, options);
  self.destination = bind_to(self.socket, options.destination);
  for (std::size_t index = 0; index < burst_max; ++index) {
    Slot& slot = self.slots[index];
    slot.vector = {slot.payload.data(), slot.payload.size()};
    msghdr& header = self.headers[index].msg_hdr;
    header.msg_name = &slot.source;
    header.msg_namelen = sizeof slot.source;
    header.msg_iov = &slot.vector;
    header.msg_iovlen = 1;
  }
}

SocketPort::~SocketPort() = default;

std::span<const Datagram> SocketPort::receive() {
  Impl& self = *impl_;
  const int received = recvmmsg(self.socket.get(), self.headers.data(), burst_max, 0, nullptr);
  if (received < 0) {
    const int error = errno;
    if (error == EAGAIN || error == EINTR) return {};
    throw_errno("cannot receive on " + to_string(self.destination), error);
  }
  const auto count = static_cast<std::size_t>(received);
  for (std::size_t index = 0; index < count; ++index) {
    const Slot& slot = self.slots[index];
    self.burst[index] = {std::span(slot.payload).first(self.headers[index].msg_len),
                         endpoint_of(slot.source), self.destination};
  }
  self.counters.frames += count;
  return std::span(self.burst).first(count);
}

Input::Wakeup SocketPort::wakeup() { return {.descriptor = impl_->socket.get()}; }
PortCounters SocketPort::counters() { return impl_->counters; }
Endpoint SocketPort::destination() const noexcept { return impl_->destination; }

std::uint64_t SocketPort::dropped() const {
  using MemoryFigures = std::array<std::uint32_t, SK_MEMINFO_VARS>;
  return get_option<MemoryFigures>(impl_->socket, SO_MEMINFO)[SK_MEMINFO_DROPS];
}

std::size_t SocketPort::buffer_bytes() const {
  // The kernel doubles the figure, to allow for its own bookkeeping.
  return static_cast<std::size_t>(get_option<int>(impl_->socket, SO_RCVBUF)) / 2;
}

}  // namespace fanwire::port
