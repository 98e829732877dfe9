// What the cascade asks of the host that carries its messages.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cascade/address.hpp"
#include "fanwire/types.hpp"

namespace fanwire::cascade {

/// One stream on one host, at a glance.
struct Figures {
  std::uint64_t stream_id = 0;  ///< The first epoch's id. 0 until a replica has learnt it.
  Sequence last_sequence = 0;
  std::uint64_t bytes = 0;        ///< A running total of what one subscriber to all would be sent.
  std::uint32_t subscribers = 0;  ///< Remote ones that are not relays.
  std::uint32_t relays = 0;

  // The rest is for replicas.

  /// It is served here, its upstream is live, and its journal takes messages.
  bool flowing = false;
  /// Its journal takes nothing, as on a full disk.
  bool stalled = false;
  /// Its upstream's stream is not the one that it has a copy of, so it will never flow again.
  bool unrelated = false;
  Address upstream = {};  ///< The one in use. All zeros if there is none.
  std::uint64_t lag = 0;  ///< Messages that its upstream has and it has not.

  bool operator==(const Figures&) const = default;
};

/// One thread calls it, which is not the sequencer's. A call may wait for the disk.
class DataPlane {
 public:
  virtual ~DataPlane() = default;

  /// Starts a new replica at the live end of the first of `upstreams` that answers, and serves it.
  /// The replica fails over along the list by itself. Throws Error.
  virtual void carry(const std::string& stream, const std::vector<Address>& upstreams) = 0;
  /// Replaces a replica's list. It leaves an upstream that is not in it and, with `move`, any but
  /// the first.
  virtual void repoint(const std::string& stream, const std::vector<Address>& upstreams,
                       bool move) = 0;
  /// Stops serving a replica, closes it and deletes its journal. Throws Error.
  virtual void drop(const std::string& stream) = 0;

  /// Sends one subscriber to each of these addresses, and never a relay.
  virtual void move_subscribers(const std::string& stream, const std::vector<Address>& to) = 0;

  [[nodiscard]] virtual Figures figures(const std::string& stream) = 0;
  /// Sets a counter that `stat` shows.
  virtual void set_counter(const std::string& stream, std::string_view name,
                           std::uint64_t value) = 0;
};

}  // namespace fanwire::cascade
