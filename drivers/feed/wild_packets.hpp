// Finds the packets of captures whose numbers nothing bears out. The evidence is that of
// doubts.hpp, but a capture may be in any disorder, so no wait ends a doubt: only the end of the
// captures does.
#pragma once

#include <list>
#include <map>

#include "feed/doubts.hpp"
#include "feed/sessions.hpp"
#include "port/port.hpp"

namespace fanwire::feed {

/// Tells a packet and its copies from the true one of its number.
struct PacketMark {
  explicit PacketMark(const Packet& packet) noexcept;
  auto operator<=>(const PacketMark&) const = default;

  SessionId session;
  std::uint64_t first;
  std::uint64_t fingerprint;  // Of its first message.
};

struct WildPacket {
  std::string report;
  bool came_last;  ///< The feed never went on below it, so it may follow a real loss after all.
};

using WildPackets = std::map<PacketMark, WildPacket>;

class WildFinder {
 public:
  explicit WildFinder(const Recovered& recovered) : sessions_(recovered) {}

  /// In the order of capture.
  void take(const Packet& packet, port::Endpoint line, TimeNs time);
  [[nodiscard]] WildPackets conclude() &&;

 private:
  struct Suspect {
    doubts::Claim claim;
    PacketMark mark;
  };

  struct Evidence {
    std::list<Suspect> suspects;
    std::uint64_t lost = 0;  // In the jumps that were borne out.
  };

  void condemn(const Session& session, const Suspect& suspect);

  Sessions sessions_;  // Each one's `next` follows only what is believed.
  std::map<const Session*, Evidence> evidence_;
  WildPackets wild_;
};

}  // namespace fanwire::feed
