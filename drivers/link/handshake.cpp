#include "link/handshake.hpp"

#include <sodium.h>

namespace fanwire::link::handshake {
namespace {

Key proof_of(const Secret& secret, Bytes datagram) { return derive(secret, "proof", datagram); }

}  // namespace

Key derive(const Key& key, std::string_view label, Bytes input) {
  crypto_generichash_state state;
  crypto_generichash_init(&state, key.data(), Key::size, Key::size);
  for (const Bytes part : {as_bytes(label), input}) {
    if (part.empty()) continue;
    crypto_generichash_update(&state, reinterpret_cast<const unsigned char*>(part.data()),
                              part.size());
  }
  Key derived;
  crypto_generichash_final(&state, derived.data(), Key::size);
  sodium_memzero(&state, sizeof state);
  return derived;
}

void make_key_pair(const Key& seed, Key& public_key, Key& private_key) {
  crypto_kx_seed_keypair(public_key.data(), private_key.data(), derive(seed, "pair").data());
}

wire::PublicKey to_wire(const Key& public_key) noexcept {
  wire::PublicKey bytes;
  std::memcpy(bytes.data(), public_key.data(), bytes.size());
  return bytes;
}

std::optional<SessionKeys> agree(Side side, const Secret& secret, const Key& public_key,
                                 const Key& private_key, const wire::PublicKey& other,
                                 const wire::Ticket& ticket) {
  SessionKeys keys;
  const auto exchange =
      side == Side::sender ? crypto_kx_server_session_keys : crypto_kx_client_session_keys;
  if (exchange(keys.receive.data(), keys.send.data(), public_key.data(), private_key.data(),
               other.data()) != 0) {
    return std::nullopt;
  }
  // The secret vouches for both ends, and the ticket is the sender's share of freshness.
  const Key connection = derive(secret, "connection", std::as_bytes(std::span(ticket.proof)));
  for (Key* const key : {&keys.receive, &keys.send}) {
    *key = derive(connection, "direction", std::as_bytes(std::span(key->data(), Key::size)));
  }
  return keys;
}

bool send_bytes(wire::Type type, ConnectionId id, Bytes body, const std::optional<Secret>& secret,
                port::Endpoint peer, Outbox& out) {
  std::byte* const datagram = out.claim();
  if (datagram == nullptr) return false;
  wire::Writer writer(datagram);
  writer(wire::make_header(type, secret.has_value(), id));
  writer.raw(body);
  if (secret) {
    const Key proof = proof_of(*secret, writer.written());
    writer.raw(std::as_bytes(std::span(proof.data(), wire::tag_bytes)));
  }
  out.commit(writer.size(), peer);
  return true;
}

std::optional<Bytes> body_of(Bytes datagram, const std::optional<Secret>& secret) {
  const auto header = wire::read_header(datagram);
  if (!header || header->version != version || header->is_protected() != secret.has_value()) {
    return std::nullopt;
  }
  if (!secret) return datagram.subspan(wire::header_bytes);
  if (datagram.size() < wire::header_bytes + wire::tag_bytes) return std::nullopt;
  const Bytes proven = datagram.first(datagram.size() - wire::tag_bytes);
  if (sodium_memcmp(proof_of(*secret, proven).data(), &datagram[proven.size()], wire::tag_bytes) !=
      0) {
    return std::nullopt;
  }
  return proven.subspan(wire::header_bytes);
}

}  // namespace fanwire::link::handshake
