#include "link/acceptor.hpp"

#include <sodium.h>

#include <algorithm>

#include "link/handshake.hpp"

namespace fanwire::link {
namespace {

using namespace std::chrono_literals;

constexpr Duration cookie_life = 10s;
constexpr Duration heartbeat_interval_min = 10ms;

}  // namespace

Acceptor::Acceptor(std::optional<Secret> secret, const Key& seed)
    : secret_(std::move(secret)), cookie_key_(handshake::derive(seed, "cookies")) {
  if (secret_) handshake::make_key_pair(seed, public_key_, private_key_);
  std::memcpy(&clock_offset_, handshake::derive(seed, "clock").data(), sizeof clock_offset_);
}

std::optional<Admission> Acceptor::on_packet(Bytes datagram, port::Endpoint source, Instant now,
                                             Outbox& out) {
  const auto header = wire::read_header(datagram);
  if (header && header->type() == wire::hello && datagram.size() > wire::header_bytes) {
    on_hello(datagram, source, now, out);
    return std::nullopt;
  }
  if (header && header->type() == wire::open) return admit(header->id, datagram, source, now);

  const bool of_session =
      header && header->version == version && header->is_protected() == secret_.has_value() &&
      datagram.size() > wire::session_header_bytes + (secret_ ? wire::tag_bytes : 0);
  if (of_session && (header->type() == wire::ack || header->type() == wire::ask)) {
    ++counters_.resets;
    handshake::send_bytes(wire::reset, header->id,
                          datagram.first(wire::session_header_bytes).subspan(wire::header_bytes),
                          secret_, source, out);
  } else if (!of_session || header->type() != wire::close) {
    ++counters_.garbage;
  }
  return std::nullopt;
}

void Acceptor::on_hello(Bytes datagram, port::Endpoint source, Instant now, Outbox& out) {
  const wire::Header header = *wire::read_header(datagram);
  const auto reject = [&](wire::Rejection rejection, std::uint64_t& counter) {
    ++counter;
    handshake::send(wire::reject, header.id, rejection, std::nullopt, source, out);
  };
  if (header.version != version) {
    return reject(wire::Rejection::other_version, counters_.other_versions);
  }
  wire::Hello hello;
  wire::Reader reader(datagram.subspan(wire::header_bytes));
  reader(hello);
  if (header.is_protected()) {
    std::array<std::uint8_t, wire::tag_bytes> proof{};
    reader(proof);
  }
  if (!reader.finished()) {
    ++counters_.garbage;
  } else if (header.is_protected() != secret_.has_value()) {
    reject(secret_ ? wire::Rejection::secret_needed : wire::Rejection::secret_unwanted,
           counters_.wrong_secrets);
  } else if (!handshake::body_of(datagram, secret_)) {
    reject(wire::Rejection::wrong_secret, counters_.wrong_secrets);
  } else {
    wire::Cookie cookie{
        .echo = hello.echo,
        .ticket = {.issued = static_cast<std::uint64_t>(now.count()) + clock_offset_},
        .public_key = handshake::to_wire(public_key_),
        .has_aes = has_aes()};
    std::memcpy(cookie.ticket.proof.data(),
                proof_for(header.id, source, cookie.ticket.issued).data(), wire::tag_bytes);
    ++counters_.cookies;
    handshake::send(wire::cookie, header.id, cookie, secret_, source, out);
  }
}

Key Acceptor::proof_for(ConnectionId id, port::Endpoint source, std::uint64_t issued) const {
  wire::SmallBody room;
  wire::Writer writer(room.data());
  writer(id, source.address, source.port, issued);
  return handshake::derive(cookie_key_, "cookie", writer.written());
}

std::optional<Admission> Acceptor::admit(ConnectionId id, Bytes datagram, port::Endpoint source,
                                         Instant now) {
  wire::Open open;
  wire::Reader reader(handshake::body_of(datagram, secret_).value_or(Bytes{}));
  reader(open);
  if (!reader.finished() || open.datagram_bytes < datagram_bytes_min ||
      open.window_datagrams == 0 || (open.uses_aes && !has_aes())) {
    ++counters_.garbage;
    return std::nullopt;
  }

  // By id alone, as one receiver may hold several cookies. None outlives its entry.
  while (!expiries_.empty() && expiries_.front().first < now) {
    admitted_.erase(expiries_.front().second);
    expiries_.pop_front();
  }
  const Instant issued(static_cast<std::int64_t>(open.ticket.issued - clock_offset_));
  if (sodium_memcmp(proof_for(id, source, open.ticket.issued).data(), open.ticket.proof.data(),
                    wire::tag_bytes) != 0 ||
      now - issued > cookie_life || !admitted_.insert(id).second) {
    ++counters_.bad_cookies;
    return std::nullopt;
  }
  expiries_.emplace_back(now + cookie_life, id);

  Admission admission{
      .id = id,
      .peer = source,
      .keys = {},
      .datagram_bytes = open.datagram_bytes,
      .window_datagrams = open.window_datagrams,
      .heartbeat_interval = std::max<Duration>(open.heartbeat_ms * 1ms, heartbeat_interval_min),
      .round_trip = now - issued};
  if (secret_) {
    admission.keys = handshake::agree(handshake::Side::sender, *secret_, public_key_, private_key_,
                                      open.public_key, open.ticket);
    if (!admission.keys) {
      ++counters_.garbage;
      return std::nullopt;
    }
    admission.keys->aes = open.uses_aes;
  }
  ++counters_.admitted;
  return admission;
}

}  // namespace fanwire::link
