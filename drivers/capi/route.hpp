// The one handle by which C and Python reach other hosts, whether by addresses or through etcd.
#pragma once

#include <map>
#include <mutex>

#include "cascade/etcd_options.hpp"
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
  struct Remotes {
    std::shared_ptr<Remote> to_subscribe;
    std::shared_ptr<Remote> to_ask;
  };

  [[nodiscard]] Remotes remotes_of(std::string_view stream) const;

  cascade::EtcdOptions etcd_;
  ConnectOptions options_;
  std::shared_ptr<Remote> by_addresses_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Remotes, std::less<>> by_stream_;
};

}  // namespace fanwire::capi
