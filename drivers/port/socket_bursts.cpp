#include "port/socket_bursts.hpp"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "port/frame.hpp"

namespace fanwire::port {
namespace {

// Larger than any datagram or merged run, and odd in cache lines, so that starts share no set.
constexpr std::size_t buffer_bytes = (std::size_t{64} << 10) + 64;
// Merged buffers are large, and only a few at a time stay in the cache until they are read.
constexpr unsigned merged_buffers_max = 4;
// What every kernel with UDP_SEGMENT takes.
constexpr std::size_t segments_max = 64;

template <class Value>
Value value_of(const cmsghdr* control) noexcept {
  Value value;
  std::memcpy(&value, CMSG_DATA(control), sizeof value);
  return value;
}

template <class Value>
void add_control(msghdr& header, int level, int type, const Value& value) noexcept {
  auto* const control = reinterpret_cast<cmsghdr*>(static_cast<std::byte*>(header.msg_control) +
                                                   header.msg_controllen);
  control->cmsg_len = CMSG_LEN(sizeof value);
  control->cmsg_level = level;
  control->cmsg_type = type;
  std::memcpy(CMSG_DATA(control), &value, sizeof value);
  header.msg_controllen += CMSG_SPACE(sizeof value);
}

/// How many at the front the kernel can cut from one buffer: only the last may be shorter.
std::size_t mergeable(std::span<const Outgoing> datagrams) noexcept {
  const Outgoing& first = datagrams.front();
  const std::size_t size = first.payload.size();
  if (datagrams.size() == 1 || size == 0 || size > udp_payload_bytes_within_mtu) return 1;
  const std::size_t limit =
      std::min({datagrams.size(), segments_max, udp_payload_bytes_max / size});
  std::size_t count = 1;
  for (; count < limit && datagrams[count - 1].payload.size() == size; ++count) {
    const Outgoing& next = datagrams[count];
    if (next.destination != first.destination || next.source != first.source ||
        next.payload.empty() || next.payload.size() > size) {
      break;
    }
  }
  return count;
}

bool is_for_want_of_room(int error) noexcept {
  return error == EAGAIN || error == ENOBUFS || error == ENOMEM || error == EINTR;
}

/// Only a connected socket tells of these, each once, in place of whatever it was asked to do.
bool is_from_icmp(int error) noexcept {
  constexpr std::array errors{ECONNREFUSED, EHOSTUNREACH, ENETUNREACH, EHOSTDOWN,
                              ENONET,       ENOPROTOOPT,  EMSGSIZE,    EPROTO};
  return std::ranges::find(errors, error) != errors.end();
}

}  // namespace

SocketReader::SocketReader(Endpoint local, bool bulk)
    : local_(local),
      bulk_(bulk),
      buffers_(std::make_unique_for_overwrite<std::byte[]>(burst_max * buffer_bytes)) {
  // A feed must meet no page fault. A bulk port may be one of thousands, most of them quiet.
  if (!bulk) std::fill_n(buffers_.get(), burst_max * buffer_bytes, std::byte{});
  for (std::size_t index = 0; index < burst_max; ++index) {
    SocketLabel& label = labels_[index];
    vectors_[index] = {&buffers_[index * buffer_bytes], buffer_bytes};
    headers_[index].msg_hdr = {&label.peer,
                               sizeof label.peer,
                               &vectors_[index],
                               1,
                               label.control.data(),
                               label.control.size(),
                               0};
  }
}

std::span<const Datagram> SocketReader::read(const SocketInlet& inlet) {
  if (!holds_more() && !fill(inlet)) return {};
  std::size_t count = 0;
  while (count < burst_max && holds_more()) {
    Datagram& datagram = burst_[count++];
    datagram = rest_;
    datagram.payload = rest_.payload.first(std::min(rest_.payload.size(), segment_bytes_));
    rest_.payload = rest_.payload.subspan(datagram.payload.size());
    if (rest_.payload.empty() && ++next_ != filled_) open_next();
  }
  return std::span(burst_).first(count);
}

int SocketReader::take(const SocketInlet& inlet) noexcept {
  if (buffers_wanted_ > 1)
    return recvmmsg(inlet.socket, headers_.data(), buffers_wanted_, 0, nullptr);
  auto& [header, size] = headers_.front();
  const ssize_t got = inlet.plain
                          ? recvfrom(inlet.socket, buffers_.get(), buffer_bytes, 0,
                                     static_cast<sockaddr*>(header.msg_name), &header.msg_namelen)
                          : recvmsg(inlet.socket, &header, 0);
  if (got < 0) return -1;
  size = static_cast<unsigned>(got);
  if (inlet.plain) header.msg_controllen = 0;
  return 1;
}

bool SocketReader::fill(const SocketInlet& inlet) {
  const int received = take(inlet);
  if (received < 0) {
    const int error = errno;
    if (error != EAGAIN && error != EINTR && !is_from_icmp(error)) {
      throw base::SystemError("cannot receive on " + to_string(local_), error);
    }
    // What ends a silence is handed on at once, without a look for more.
    if (bulk_) buffers_wanted_ = 1;
    return false;
  }
  filled_ = static_cast<unsigned>(received);
  next_ = 0;
  filled_at_ = {inlet.address != 0 ? inlet.address : local_.address, local_.port};
  open_next();
  if (bulk_) {
    buffers_wanted_ = segment_bytes_ < rest_.payload.size() ? merged_buffers_max : burst_max;
  }
  return true;
}

void SocketReader::open_next() noexcept {
  auto& [header, size] = headers_[next_];
  rest_ = {{&buffers_[next_ * buffer_bytes], size}, endpoint_of(labels_[next_].peer), filled_at_};
  segment_bytes_ = size;
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
       control = CMSG_NXTHDR(&header, control)) {
    if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
      segment_bytes_ = static_cast<std::size_t>(value_of<int>(control));
    } else if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
      rest_.destination.address = ntohl(value_of<in_pktinfo>(control).ipi_spec_dst.s_addr);
    }
  }
  header.msg_controllen = labels_[next_].control.size();
}

std::size_t SocketWriter::write(std::span<const Outgoing> datagrams, std::optional<int> twin,
                                std::uint64_t& unsent) noexcept {
  std::size_t taken = 0;
  std::size_t singly_until = bulk_ ? 0 : datagrams.size();
  while (taken < datagrams.size()) {
    const bool merged = taken >= singly_until;
    const std::size_t end = merged ? datagrams.size() : singly_until;
    // sendmmsg stops at a buffer that fails, and tells why only if that is the first.
    const int sent = transmit(twin.value_or(socket_), prepare(datagrams.subspan(taken, end - taken),
                                                              merged, twin.has_value()));
    if (sent > 0) {
      for (const std::size_t count : std::span(counts_).first(static_cast<std::size_t>(sent))) {
        taken += count;
      }
    } else if (is_for_want_of_room(errno)) {
      break;
    } else if (twin) {
      twin.reset();
    } else if (counts_.front() > 1) {
      // Some routes take no merged buffer, such as one with a smaller MTU, or through IPsec.
      singly_until = taken + counts_.front();
    } else {
      ++unsent;
      ++taken;
    }
  }
  return taken;
}

unsigned SocketWriter::prepare(std::span<const Outgoing> datagrams, bool merged,
                               bool connected) noexcept {
  unsigned buffers = 0;
  for (std::size_t vectors = 0;
       !datagrams.empty() && buffers < burst_max && vectors + segments_max <= vectors_max;
       ++buffers) {
    const std::size_t count = counts_[buffers] = merged ? mergeable(datagrams) : 1;
    const Outgoing& first = datagrams.front();
    SocketLabel& label = labels_[buffers];
    label.peer = address_of(first.destination);
    msghdr& header = headers_[buffers].msg_hdr;
    header = {&label.peer, sizeof label.peer, &vectors_[vectors], 0, label.control.data(), 0, 0};
    if (connected) {
      header.msg_name = nullptr;
      header.msg_namelen = 0;
    }
    const std::byte* end = nullptr;
    for (const Outgoing& datagram : datagrams.first(count)) {
      const Bytes payload = datagram.payload;
      if (header.msg_iovlen == 0 || payload.data() != end) {
        vectors_[vectors++] = {const_cast<std::byte*>(payload.data()), 0};
        ++header.msg_iovlen;
      }
      vectors_[vectors - 1].iov_len += payload.size();
      end = payload.data() + payload.size();
    }
    if (count > 1) {
      add_control(header, SOL_UDP, UDP_SEGMENT, static_cast<std::uint16_t>(first.payload.size()));
    }
    if (picks_source_ && first.source != 0 && !connected) {
      add_control(header, IPPROTO_IP, IP_PKTINFO, in_pktinfo{0, {htonl(first.source)}, {}});
    }
    datagrams = datagrams.subspan(count);
  }
  return buffers;
}

int SocketWriter::transmit(int socket, unsigned buffers) noexcept {
  const msghdr& header = headers_.front().msg_hdr;
  if (buffers > 1 || header.msg_controllen != 0) {
    return sendmmsg(socket, headers_.data(), buffers, 0);
  }
  // The kernel has less to copy in for this call, and a lone datagram is the one in a hurry.
  const ssize_t sent = sendto(socket, header.msg_iov->iov_base, header.msg_iov->iov_len, 0,
                              static_cast<const sockaddr*>(header.msg_name), header.msg_namelen);
  return sent < 0 ? -1 : 1;
}

}  // namespace fanwire::port
