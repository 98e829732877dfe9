#include "port/direct_line.hpp"

#include <netinet/udp.h>

#include <algorithm>
#include <utility>

namespace fanwire::port {
namespace {

// Opening takes some microseconds, so it waits for signs that it will pay.
constexpr std::uint64_t streak_min = 64;
constexpr std::uint64_t empty_reads_min = 1024;
// New peers are heard on the port's own socket.
constexpr unsigned twin_reads_in_a_row = 15;
constexpr std::uint64_t bursts_per_count = 4096;
constexpr std::size_t full_bytes_min = 500;
constexpr std::uint64_t small_bursts_max = 1024;

void start_merging(const base::Fd& socket) noexcept {
  const int merges = 1;
  setsockopt(socket.get(), SOL_UDP, UDP_GRO, &merges, sizeof merges);
}

/// Two sockets may have one address only if both allow it when the second is bound.
void share_address(const base::Fd& socket, int shared) noexcept {
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &shared, sizeof shared);
}

}  // namespace

std::optional<int> DirectLine::for_sending(std::span<const Outgoing> datagrams) noexcept {
  const auto same = [this](const Outgoing& datagram) {
    return datagram.destination == peer_ && datagram.source == source_;
  };
  if (std::ranges::all_of(datagrams, same)) {
    ++streak_;
    return twin_ ? std::optional(twin_->get()) : std::nullopt;
  }
  streak_ = 0;
  unwanted_ = twin_.has_value();
  if (!twin_) {
    peer_ = datagrams.back().destination;
    source_ = datagrams.back().source;
  }
  return std::nullopt;
}

SocketInlet DirectLine::for_receiving() noexcept {
  reads_twin_ = twin_ && twin_reads_left_ != 0;
  if (!reads_twin_) return {socket_.get()};
  --twin_reads_left_;
  return {twin_->get(), address_, plain_};
}

void DirectLine::on_received(std::span<const Datagram> burst) noexcept {
  if (!burst.empty()) {
    streak_ = burst.back().source == peer_ ? streak_ + 1 : 0;
    if (twin_) watch_size(burst.front().payload.size());
    if (twin_ && streak_ % bursts_per_count == bursts_per_count - 1) {
      dropped_ = dropped_before_ + drops_(*twin_);
    }
  } else if (reads_twin_) {
    if (unwanted_) close();
  } else if (twin_) {
    twin_reads_left_ = twin_reads_in_a_row;
  } else if (++empty_reads_ >= empty_reads_min && streak_ >= streak_min) {
    open();
  }
}

void DirectLine::watch_size(std::size_t bytes) noexcept {
  if (bytes >= full_bytes_min) {
    small_bursts_ = 0;
    if (std::exchange(plain_, false)) start_merging(*twin_);
  } else if (!plain_ && ++small_bursts_ == small_bursts_max) {
    unwanted_ = true;  // It may hold merged buffers, so only a new one can be plain.
  }
}

bool DirectLine::before_sleep() noexcept {
  empty_reads_ = 0;
  if (!twin_) return true;
  if (recv(twin_->get(), nullptr, 0, MSG_PEEK) >= 0) return false;
  close();
  return true;
}

void DirectLine::open() noexcept {
  empty_reads_ = streak_ = 0;
  twin_reads_left_ = 0;
  try {
    twin_ = base::Fd::or_throw(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                               "a UDP socket");
    share_address(socket_, 1);
    share_address(*twin_, 1);
    set_up_(*twin_, {local_.address != 0 ? local_.address : source_, local_.port});
    share_address(*twin_, 0);
    const sockaddr_in peer = address_of(peer_);
    sockaddr_in own{};
    socklen_t size = sizeof own;
    if (connect(twin_->get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer) != 0 ||
        getsockname(twin_->get(), reinterpret_cast<sockaddr*>(&own), &size) != 0) {
      twin_.reset();
    }
    plain_ = true;
    address_ = endpoint_of(own).address;
  } catch (const std::exception&) {
    twin_.reset();  // The port's own socket does as well, only slower.
  }
  share_address(socket_, 0);
}

void DirectLine::close() noexcept {
  dropped_ = dropped_before_ += drops_(*twin_);
  twin_.reset();
  unwanted_ = false;
}

}  // namespace fanwire::port
