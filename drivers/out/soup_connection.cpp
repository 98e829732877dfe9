#include "out/soup_connection.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace fanwire::out {

SoupTally::SoupTally(Stream& stream)
    : clients(stream.counter("soup_out_clients")),
      logins(stream.counter("soup_out_logins")),
      rejected(stream.counter("soup_out_rejected")),
      turned_away(stream.counter("soup_out_turned_away")),
      malformed(stream.counter("soup_out_malformed")),
      timeouts(stream.counter("soup_out_timeouts")),
      holes(stream.counter("soup_out_holes")),
      messages(stream.counter("soup_out_messages")) {}

SoupConnection::SoupConnection(Context& context, SoupTally& tally, int socket, port::Endpoint peer,
                               Instant now)
    : socket_(socket),
      context_(context),
      tally_(tally),
      peer_(to_string(peer)),
      dialogue_(*context.options.soup, now) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void SoupConnection::report(Counter& counter, std::string_view what) {
  context_.add(counter);
  context_.log(fmt::format("SoupBinTCP client {} {}", peer_, what));
}

bool SoupConnection::listen(Instant now) {
  std::array<std::byte, 16384> bytes;
  const ssize_t size = recv(socket(), bytes.data(), bytes.size(), 0);
  if (size > 0) {
    dialogue_.on_bytes(std::span(bytes).first(static_cast<std::size_t>(size)), now);
  } else if (size == 0 || errno != EAGAIN) {
    dialogue_.on_close();
  }
  dialogue_.on_timer(now);

  using State = SoupDialogue::State;
  const State state = dialogue_.state();
  if (state == State::malformed) report(tally_.malformed, "is dropped for a malformed packet");
  if (state == State::timed_out) report(tally_.timeouts, "is dropped for its silence");
  return !dialogue_.is_over();
}

std::size_t SoupConnection::send(Bytes bytes) {
  const ssize_t size = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size >= 0) return static_cast<std::size_t>(size);
  if (errno != EAGAIN) dialogue_.on_close();
  return 0;
}

}  // namespace fanwire::out
