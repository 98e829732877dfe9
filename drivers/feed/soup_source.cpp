#include "feed/soup_source.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/fd.hpp"
#include "feed/soup_client.hpp"
#include "port/clock.hpp"
#include "port/socket_address.hpp"

namespace fanwire::feed {

struct SoupSource::Impl {
  Impl(Stream& stream, SoupOptions options)
      : server(options.server), client(stream, std::move(options)) {}

  void connect(Instant now) {
    const int number = ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (!went_through(number, now)) return;
    socket.emplace(number);
    const int on = 1;
    ::setsockopt(number, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const sockaddr_in address = port::address_of(server);
    // Until the connection is made, sending and receiving say that they would wait.
    went_through(::connect(number, reinterpret_cast<const sockaddr*>(&address), sizeof address),
                 now);
  }

  void send(Instant now) {
    const Bytes bytes = client.output();
    const ssize_t sent = ::send(socket->get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (went_through(sent, now)) client.on_sent(static_cast<std::size_t>(sent));
  }

  std::size_t receive(Instant now) {
    const std::span<std::byte> room = client.room();
    const ssize_t size = ::recv(socket->get(), room.data(), room.size(), 0);
    if (!went_through(size, now)) return 0;
    if (size == 0) {
      client.on_lost("the server closed the connection", now);
    } else {
      client.on_received(static_cast<std::size_t>(size), now);
    }
    return static_cast<std::size_t>(size);
  }

  /// Tells the client of any error but having to wait.
  bool went_through(ssize_t result, Instant now) {
    if (result < 0 && errno != EAGAIN && errno != EINPROGRESS && errno != EINTR) {
      client.on_lost(std::generic_category().message(errno), now);
    }
    return result >= 0;
  }

  port::Endpoint server;
  SoupClient client;
  std::optional<base::Fd> socket;
};

SoupSource::SoupSource(Stream& stream, SoupOptions options)
    : impl_(std::make_unique<Impl>(stream, std::move(options))) {}

SoupSource::~SoupSource() = default;

std::size_t SoupSource::poll() {
  Impl& self = *impl_;
  SoupClient& client = self.client;
  const Instant now = port::steady_now();
  // Reading comes first, so that a process that was held up does not blame the server.
  const std::size_t size = self.socket ? self.receive(now) : 0;
  if (client.is_connected() || !self.socket) client.on_timer(now);
  if (client.is_connected() && !self.socket) self.connect(now);
  if (!client.output().empty()) self.send(now);
  if (!client.is_connected()) self.socket.reset();
  return size;
}

Input::Wakeup SoupSource::wakeup() {
  const Instant now = port::steady_now();
  Instant within = std::max(impl_->client.due(), now) - now;
  // An engine wakes for what it can read, and not for room to write.
  constexpr Instant send_retry = std::chrono::milliseconds(2);
  if (!impl_->client.output().empty()) within = std::min(within, send_retry);
  return {impl_->socket ? impl_->socket->get() : -1, within};
}

FeedTotals SoupSource::totals() const noexcept { return impl_->client.totals(); }

}  // namespace fanwire::feed
