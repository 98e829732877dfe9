// The cryptography that both ends of a handshake use.
#pragma once

#include "link/cipher.hpp"
#include "link/outbox.hpp"
#include "link/wire.hpp"

namespace fanwire::link::handshake {

/// A keyed hash. The label keeps its uses apart.
[[nodiscard]] Key derive(const Key& key, std::string_view label, Bytes input = {});

void make_key_pair(const Key& seed, Key& public_key, Key& private_key);
[[nodiscard]] wire::PublicKey to_wire(const Key& public_key) noexcept;

enum class Side : std::uint8_t { sender, receiver };

/// Empty if the other's key is not a sound one.
[[nodiscard]] std::optional<SessionKeys> agree(Side side, const Secret& secret,
                                               const Key& public_key, const Key& private_key,
                                               const wire::PublicKey& other,
                                               const wire::Ticket& ticket);

/// Sends it with a proof of the secret, if there is one. False if `out` has no room.
bool send_bytes(wire::Type type, ConnectionId id, Bytes body, const std::optional<Secret>& secret,
                port::Endpoint peer, Outbox& out);

template <class Body>
bool send(wire::Type type, ConnectionId id, const Body& body, const std::optional<Secret>& secret,
          port::Endpoint peer, Outbox& out) {
  wire::SmallBody room;
  wire::Writer writer(room.data());
  writer(body);
  return send_bytes(type, id, writer.written(), secret, peer, out);
}

/// Empty unless the datagram proves the secret, or neither it nor this end has one.
[[nodiscard]] std::optional<Bytes> body_of(Bytes datagram, const std::optional<Secret>& secret);

}  // namespace fanwire::link::handshake
