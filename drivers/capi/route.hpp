// How C, Python and the command reach other hosts, whether by addresses or through etcd.
#pragma once

#include <map>
#include <mutex>

#include "cascade/finder.hpp"
#include "fanwire/connect.hpp"

namespace fanwire::capi {

/// Any thread may call it.
class Route {
 public:
  /// Throws Error unless there are either addresses or etcd's endpoints, and they are sound.
  Route(const std::vector<std::string>& addresses, cascade::EtcdOptions etcd,
        ConnectOptions options);

  // Through etcd, the first of these calls for a stream waits for it, and may throw Error.

  [[nodiscard]] std::shared_ptr<Remote> to_subscribe(std::string_view stream) const;
  /// To a node that has all of the history.
  [[nodiscard]] std::shared_ptr<Remote> to_ask(std::string_view stream) const;

 private:
  struct Found {
    cascade::Finder finder;
    // Each is made at its first use, since it may take one of a NIC's ports.
    std::shared_ptr<Remote> to_subscribe = {};
    std::shared_ptr<Remote> to_ask = {};
  };
  using Nodes = std::vector<std::string> (*)(const cascade::Finder&);

  [[nodiscard]] std::shared_ptr<Remote> remote_of(std::string_view stream,
                                                  std::shared_ptr<Remote> Found::*kept,
                                                  Nodes nodes) const;

  cascade::EtcdOptions etcd_;
  ConnectOptions options_;
  std::shared_ptr<Remote> by_addresses_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Found, std::less<>> by_stream_;
};

}  // namespace fanwire::capi
