// What kinds of traffic one capture holds.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "feed/framings.hpp"
#include "port/capture_port.hpp"

namespace fanwire::feed {

class CaptureContents {
 public:
  /// Sessions that are sent to a common address: one after another, or on lines A and B.
  struct Feed {
    std::vector<SessionId> sessions;
    std::set<port::Endpoint> lines;
    std::uint64_t messages = 0;
  };

  void add(const port::Datagram& datagram, const Packet& packet);
  void add_other(const port::Datagram& datagram);

  /// Heartbeats alone make no feed.
  [[nodiscard]] std::vector<Feed> feeds() const;
  /// Each feed with its addresses, on one line.
  [[nodiscard]] std::string describe_feeds() const;
  /// What there is instead of a feed, on one line.
  [[nodiscard]] std::string describe_rest(port::CapturePort& capture) const;

 private:
  std::map<SessionId, Feed> by_session_;
  std::uint64_t heartbeats_ = 0;
  std::uint64_t others_ = 0;
  std::set<port::Endpoint> other_destinations_;
};

}  // namespace fanwire::feed
