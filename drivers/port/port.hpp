// A port moves bursts of UDP datagrams, whatever carries them.
#pragma once

#include <compare>
#include <cstdint>
#include <span>

#include "fanwire/engine.hpp"
#include "fanwire/types.hpp"

namespace fanwire::port {

/// An IPv4 address and a UDP port, both in host byte order.
struct Endpoint {
  std::uint32_t address = 0;
  std::uint16_t port = 0;

  auto operator<=>(const Endpoint&) const = default;
};

struct Datagram {
  Bytes payload;
  Endpoint source;
  Endpoint destination;
  TimeNs time = 0;  ///< When it was captured; 0 for live traffic, which the sequencer stamps.
};

struct PortCounters {
  std::uint64_t frames = 0;     ///< All that arrived.
  std::uint64_t ignored = 0;    ///< Other traffic.
  std::uint64_t malformed = 0;  ///< Cut short, or with impossible headers.
  std::uint64_t dropped = 0;    ///< Lost in the NIC or the kernel for want of room.
};

class Port {
 public:
  virtual ~Port() = default;

  /// The datagrams that are ready, valid until the next call. It never waits.
  virtual std::span<const Datagram> receive() = 0;
  /// True once no more can come, as at the end of a capture.
  [[nodiscard]] virtual bool exhausted() const { return false; }
  /// How an idle engine learns that there is more to receive.
  [[nodiscard]] virtual Input::Wakeup wakeup() = 0;
  [[nodiscard]] virtual PortCounters counters() = 0;
};

}  // namespace fanwire::port
