// Moves bursts of datagrams through a UDP socket, with few system calls and few kernel buffers.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <optional>

#include "port/port.hpp"
#include "port/socket_address.hpp"

namespace fanwire::port {

/// What travels beside one of the kernel's buffers: its peer, and room for a segment size and one
/// of the host's addresses.
struct SocketLabel {
  sockaddr_in peer{};
  alignas(cmsghdr)
      std::array<std::byte, CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(in_pktinfo))> control{};
};

/// A socket to read.
struct SocketInlet {
  int socket = -1;
  std::uint32_t address = 0;  ///< Its own, if it is connected and does not tell each datagram's.
  bool plain = false;  ///< It merges nothing either, and the kernel has a quicker call for that.
};

class SocketReader {
 public:
  /// With `bulk`, the socket may have UDP_GRO and IP_PKTINFO set.
  SocketReader(Endpoint local, bool bulk);

  /// As Port::receive. It reads the socket only if it holds no more.
  [[nodiscard]] std::span<const Datagram> read(const SocketInlet& inlet);
  /// True if datagrams have left the socket but not yet been read.
  [[nodiscard]] bool holds_more() const noexcept { return next_ != filled_; }

 private:
  bool fill(const SocketInlet& inlet);
  /// As recvmmsg.
  int take(const SocketInlet& inlet) noexcept;
  /// Makes `rest_` and `segment_bytes_` those of the buffer `next_`.
  void open_next() noexcept;

  Endpoint local_;
  Endpoint filled_at_;
  bool bulk_;
  unsigned buffers_wanted_ = burst_max;
  unsigned filled_ = 0;
  unsigned next_ = 0;
  Datagram rest_;
  std::size_t segment_bytes_ = 0;
  std::array<mmsghdr, burst_max> headers_{};
  std::array<iovec, burst_max> vectors_{};
  std::array<SocketLabel, burst_max> labels_{};
  std::array<Datagram, burst_max> burst_;
  std::unique_ptr<std::byte[]> buffers_;
};

class SocketWriter {
 public:
  SocketWriter(int socket, Endpoint local, bool bulk) noexcept
      : socket_(socket), picks_source_(local.address == INADDR_ANY), bulk_(bulk) {}

  /// As Port::send. It adds to `unsent` those that can never go. `twin` is a socket to use instead,
  /// which is connected to their peer.
  std::size_t write(std::span<const Outgoing> datagrams, std::optional<int> twin,
                    std::uint64_t& unsent) noexcept;

 private:
  static constexpr std::size_t vectors_max = 256;

  /// Describes the first of them to the kernel, and says in how many buffers.
  unsigned prepare(std::span<const Outgoing> datagrams, bool merged, bool connected) noexcept;
  /// As sendmmsg.
  int transmit(int socket, unsigned buffers) noexcept;

  int socket_;
  bool picks_source_;
  bool bulk_;
  std::array<mmsghdr, burst_max> headers_{};
  std::array<SocketLabel, burst_max> labels_{};
  std::array<std::size_t, burst_max> counts_{};  // Of the datagrams in each buffer.
  std::array<iovec, vectors_max> vectors_{};
};

}  // namespace fanwire::port
