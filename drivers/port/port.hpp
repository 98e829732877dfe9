// A port moves bursts of UDP datagrams, whatever carries them.
#pragma once

#include <cstdint>
#include <span>

#include "fanwire/engine.hpp"
#include "fanwire/types.hpp"
#include "port/endpoint.hpp"

namespace fanwire::port {

/// The most datagrams in a burst. NICs round a request down to a multiple of 8.
inline constexpr std::size_t burst_max = 32;
/// No port announces room to send, so one that has refused a datagram is tried again after this.
inline constexpr std::chrono::microseconds full_port_pause{50};

struct Datagram {
  Bytes payload;
  Endpoint source;
  Endpoint destination;
  /// When it was captured, or stamped by the NIC; otherwise 0, and the sequencer stamps it.
  TimeNs time = 0;
  std::uint8_t line = 0;  ///< See Port::carry.
};

struct Outgoing {
  Bytes payload;
  Endpoint destination;
  /// For a port that listens on every address of its host: the one to send from, as an answer's is
  /// its question's Datagram::destination. With 0, the routing table picks it.
  std::uint32_t source = 0;
};

/// Of the ports that share a device, the oldest also counts the frames that are for none of them.
struct PortCounters {
  std::uint64_t frames = 0;     ///< All that arrived.
  std::uint64_t ignored = 0;    ///< Other traffic.
  std::uint64_t malformed = 0;  ///< With impossible headers, or shorter than they say.
  std::uint64_t snapped = 0;    ///< Cut short by a capture's snapshot length.
  std::uint64_t fragments = 0;  ///< Pieces of UDP datagrams, which are not put together.
  std::uint64_t bad_checksums = 0;
  std::uint64_t overflowed = 0;  ///< Lost while only other ports of the device were being read.
  std::uint64_t unsent = 0;      ///< Datagrams that `send` took, but that could never go.
};

class Port {
 public:
  virtual ~Port() = default;

  /// The datagrams that are ready, valid until the next call. It never waits.
  virtual std::span<const Datagram> receive() = 0;
  /// Has `receive` bring another port's datagrams too, in their order of arrival and with that
  /// Datagram::line, so that the other need not be polled. False unless the two share a queue.
  virtual bool carry(Port& /*other*/, std::uint8_t /*line*/) { return false; }
  /// Sends from the port's own address and UDP port, to which answers then come. It takes as many
  /// as it can without waiting, from the front, and says how many. One that can never go, such as
  /// to a host that does not answer, counts as taken.
  virtual std::size_t send(std::span<const Outgoing> datagrams) { return datagrams.size(); }
  /// The most that one datagram can carry.
  [[nodiscard]] virtual std::size_t payload_bytes_max() const { return 1472; }
  /// Where it listens, and sends from.
  [[nodiscard]] virtual Endpoint local() const { return {}; }
  /// True once no more can come, as at the end of a capture.
  [[nodiscard]] virtual bool exhausted() const { return false; }
  /// How an idle engine learns that there is more to receive.
  [[nodiscard]] virtual Input::Wakeup wakeup() = 0;
  [[nodiscard]] virtual PortCounters counters() = 0;

  // These two ask the NIC or the kernel, which is slow, so they may be called from any thread.

  /// Frames lost for want of room, in the port's socket or in its whole NIC.
  [[nodiscard]] virtual std::uint64_t dropped() const { return 0; }
  [[nodiscard]] virtual bool link_up() const { return true; }
};

}  // namespace fanwire::port
