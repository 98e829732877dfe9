// Finding a node to subscribe to.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cascade/etcd_options.hpp"

namespace fanwire::cascade {

/// Names lightly loaded nodes of a stream's last tier, for fanwire::connect. It reads etcd once at
/// the start, and again only when it is asked again, so a settled subscriber costs etcd nothing.
/// Copies share their state, and any thread may call them.
class Finder {
 public:
  /// Waits for etcd. Throws Error if it cannot be reached, or knows no such stream.
  Finder(const EtcdOptions& etcd, std::string_view stream);

  /// The addresses to try, in order, with the origin last. It never waits: it answers from what it
  /// last read, so it works while etcd is down, and reads again in the background.
  [[nodiscard]] std::vector<std::string> addresses() const;

  /// The origin alone, which has all of the history: for `range` and `stat`.
  [[nodiscard]] std::string origin() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace fanwire::cascade
