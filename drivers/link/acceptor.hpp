// The sender's side of the handshake.
#pragma once

#include <deque>
#include <set>

#include "link/cipher.hpp"
#include "link/outbox.hpp"

namespace fanwire::link {

/// A receiver that has answered its cookie. Make a Sender of it.
struct Admission {
  ConnectionId id{};
  port::Endpoint peer;
  std::optional<SessionKeys> keys;
  std::size_t datagram_bytes = 0;  ///< The largest that the receiver takes.
  std::size_t window_datagrams = 0;
  Duration heartbeat_interval{};
  Duration round_trip{};
};

struct AcceptorCounters {
  std::uint64_t garbage = 0;
  std::uint64_t cookies = 0;
  std::uint64_t admitted = 0;
  std::uint64_t other_versions = 0;
  std::uint64_t wrong_secrets = 0;  ///< With those that only one side has.
  std::uint64_t bad_cookies = 0;    ///< Forged, stale or used before.
  std::uint64_t resets = 0;         ///< Datagrams of connections that it does not know.
};

/// It keeps nothing for an address that has not answered a cookie, and answers a datagram with at
/// most one that is no larger.
class Acceptor {
 public:
  /// `seed` is Key::random(), outside simulations.
  Acceptor(std::optional<Secret> secret, const Key& seed);

  /// For each datagram whose connection_of is no Sender's.
  [[nodiscard]] std::optional<Admission> on_packet(Bytes datagram, port::Endpoint source,
                                                   Instant now, Outbox& out);
  [[nodiscard]] const AcceptorCounters& counters() const noexcept { return counters_; }

 private:
  void on_hello(Bytes datagram, port::Endpoint source, Instant now, Outbox& out);
  [[nodiscard]] Key proof_for(ConnectionId id, port::Endpoint source, std::uint64_t issued) const;
  [[nodiscard]] std::optional<Admission> admit(ConnectionId id, Bytes datagram,
                                               port::Endpoint source, Instant now);

  std::optional<Secret> secret_;
  Key cookie_key_;
  Key public_key_;
  Key private_key_;
  std::uint64_t clock_offset_ = 0;   // Keeps the host's uptime out of cookies.
  std::set<ConnectionId> admitted_;  // Until their cookies are stale.
  std::deque<std::pair<Instant, ConnectionId>> expiries_;
  AcceptorCounters counters_;
};

}  // namespace fanwire::link
