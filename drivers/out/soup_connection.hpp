// One TCP connection to the SoupBinTCP server.
#pragma once

#include "out/context.hpp"
#include "out/soup_dialogue.hpp"

namespace fanwire::out {

/// The server's counters. Several threads add to them, so use Context::add.
struct SoupTally {
  explicit SoupTally(Stream& stream);

  Counter& clients;
  Counter& logins;
  Counter& rejected;
  Counter& turned_away;
  Counter& malformed;
  Counter& timeouts;
  Counter& holes;
  Counter& messages;
};

/// It never blocks.
class SoupConnection {
 public:
  /// Owns the socket.
  SoupConnection(Context& context, SoupTally& tally, int socket, port::Endpoint peer, Instant now);

  /// Reads some of what has arrived, and minds the time limits. False once the dialogue is over,
  /// whose cause is then counted.
  [[nodiscard]] bool listen(Instant now);
  /// Returns how much the socket took. If the client has gone, the next `listen` says so.
  std::size_t send(Bytes bytes);

  [[nodiscard]] int socket() const noexcept { return socket_.get(); }
  [[nodiscard]] const std::string& peer() const noexcept { return peer_; }
  [[nodiscard]] const SoupDialogue& dialogue() const noexcept { return dialogue_; }

  /// Counts and logs what has happened to this client.
  void report(Counter& counter, std::string_view what);

 private:
  base::Fd socket_;
  Context& context_;
  SoupTally& tally_;
  std::string peer_;
  SoupDialogue dialogue_;
};

}  // namespace fanwire::out
