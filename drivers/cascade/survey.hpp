// The reports, sorted by stream.
#pragma once

#include "cascade/records.hpp"

namespace fanwire::cascade {

/// A node that has the stream: its origin, or a relay.
struct Carrier {
  const StreamReport* report = nullptr;
  std::uint32_t fanout = 0;  ///< At this stream's rate.
  Share load = 0;            ///< From all of its streams.

  [[nodiscard]] const Figures& figures() const { return report->figures; }
};

/// One stream as it is, whatever was planned. It points into a Cluster.
struct Survey {
  const Announcement* announcement = nullptr;  ///< Null while the origin has no lease.
  const Report* origin = nullptr;              ///< Null too until it has reported.
  std::uint64_t stream_id = 0;
  std::uint64_t bytes_per_second = 0;
  std::uint64_t subscribers = 0;
  AddressMap<Carrier> carriers = {};

  /// Null if it does not have the stream.
  [[nodiscard]] const Carrier* at(Address address) const { return find_in(carriers, address); }
  /// Whether a relay has a copy of this stream, even if it is cut off just now.
  [[nodiscard]] bool has_copy(Address relay) const;
  /// Whether a relay can be given children.
  [[nodiscard]] bool is_ready(Address relay) const;
};

struct Surveys {
  std::map<std::string, Survey> streams;
  AddressMap<Share> loads;
};

[[nodiscard]] Surveys survey(const Cluster& cluster);

}  // namespace fanwire::cascade
