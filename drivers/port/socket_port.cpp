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

void ask_for_buffer(const Descriptor& socket, int forced_name, int name, std::size_t bytes) {
  const auto size =
      static_cast<int>(std::min<std::size_t>(bytes, std::numeric_limits<int>::max() / 2));
  // Only a privileged process may exceed net.core.rmem_max or wmem_max.
  if (!set_option(socket, SOL_SOCKET, forced_name, size)) {
    set_option(socket, SOL_SOCKET, name, size);
  }
}

bool add_membership(const Descriptor& socket, const SocketOptions& options) {
  const in_addr group{htonl(options.destination.address)};
  const in_addr interface_address{htonl(options.interface_address)};
  if (options.source == 0) {
    return set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, ip_mreq{group, interface_address});
  }
  return set_option(socket, IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP,
                    ip_mreq_source{group, interface_address, {htonl(options.source)}});
}

void join_group(const Descriptor& socket, const SocketOptions& options) {
  // Several programs may take one group.
  if (set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) && add_membership(socket, options)) return;
  const int error = errno;
  const std::string action = "cannot join " + address_text(options.destination.address);
  if (error != ENODEV) throw_errno(action, error);
  if (options.interface_address == 0) {
    throw Error(action + ": no route covers it, so name the interface by its address (--ip)");
  }
  throw Error(fmt::format("{}: no interface has the address {}", action,
                          address_text(options.interface_address)));
}

void set_up_multicast(const Descriptor& socket, const SocketOptions& options) {
  // Without this, a socket also gets what others have joined, on any interface and from any sender.
  if (!set_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0) ||
      !set_option(socket, IPPROTO_IP, IP_MULTICAST_TTL, int{options.multicast_ttl})) {
    throw_errno("cannot set a UDP socket's multicast options");
  }
  if (options.destination.multicast()) join_group(socket, options);
  if (!set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, in_addr{htonl(options.interface_address)})) {
    throw Error("no interface has the address " + address_text(options.interface_address));
  }
}

sockaddr_in address_of(Endpoint endpoint) {
  return {AF_INET, htons(endpoint.port), {htonl(endpoint.address)}, {}};
}

Endpoint endpoint_of(const sockaddr_in& address) {
  return {ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}

Endpoint bind_to(const Descriptor& socket, Endpoint endpoint) {
  sockaddr_in address = address_of(endpoint);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket.get(), generic, size) != 0 || getsockname(socket.get(), generic, &size) != 0) {
    const int error = errno;
    throw_errno("cannot listen on " + to_string(endpoint), error);
  }
  return endpoint_of(address);
}

void point(mmsghdr& header, sockaddr_in& address, iovec& vector) {
  header.msg_hdr.msg_name = &address;
  header.msg_hdr.msg_namelen = sizeof address;
  header.msg_hdr.msg_iov = &vector;
  header.msg_hdr.msg_iovlen = 1;
}

struct Slot {
  sockaddr_in source{};
  iovec vector{};
  std::array<std::byte, udp_payload_bytes_max> payload{};
};

/// What sendmmsg reads.
class SendBurst {
 public:
  /// Sends the first of them, and gives what sendmmsg does.
  int send(const Descriptor& socket, std::span<const Outgoing> datagrams) {
    const std::size_t count = std::min(datagrams.size(), burst_max);
    for (std::size_t index = 0; index < count; ++index) {
      const auto& [payload, destination] = datagrams[index];
      addresses_[index] = address_of(destination);
      vectors_[index] = {const_cast<std::byte*>(payload.data()), payload.size()};
      point(headers_[index], addresses_[index], vectors_[index]);
    }
    return sendmmsg(socket.get(), headers_.data(), static_cast<unsigned>(count), 0);
  }

 private:
  std::array<mmsghdr, burst_max> headers_{};
  std::array<sockaddr_in, burst_max> addresses_{};
  std::array<iovec, burst_max> vectors_{};
};

}  // namespace

struct SocketPort::Impl {
  Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                    "cannot make a UDP socket"};
  Endpoint destination;
  PortCounters counters;
  SendBurst outgoing;
  std::array<mmsghdr, burst_max> headers{};
  std::array<Datagram, burst_max> burst;
  std::array<Slot, burst_max> slots;
};

SocketPort::SocketPort(const SocketOptions& options) : impl_(std::make_unique<Impl>()) {
  Impl& self = *impl_;
  constexpr std::size_t send_buffer_bytes = std::size_t{4} << 20;
  ask_for_buffer(self.socket, SO_RCVBUFFORCE, SO_RCVBUF, options.buffer_bytes);
  ask_for_buffer(self.socket, SO_SNDBUFFORCE, SO_SNDBUF, send_buffer_bytes);
  set_up_multicast(self.socket, options);
  self.destination = bind_to(self.socket, options.destination);
  for (std::size_t index = 0; index < burst_max; ++index) {
    Slot& slot = self.slots[index];
    slot.vector = {slot.payload.data(), slot.payload.size()};
    point(self.headers[index], slot.source, slot.vector);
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

std::size_t SocketPort::send(std::span<const Outgoing> datagrams) {
  Impl& self = *impl_;
  std::size_t taken = 0;
  while (taken < datagrams.size()) {
    // sendmmsg stops at a datagram that fails, and tells why only if that is the first.
    if (const int sent = self.outgoing.send(self.socket, datagrams.subspan(taken)); sent > 0) {
      taken += static_cast<std::size_t>(sent);
    } else if (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM || errno == EINTR) {
      break;
    } else {
      ++self.counters.unsent;
      ++taken;
    }
  }
  return taken;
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
