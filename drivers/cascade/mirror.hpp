#pragma once

#include <thread>

#include "cascade/bell.hpp"
#include "cascade/etcd.hpp"

namespace fanwire::cascade {

/// Follows some keys of etcd, on a thread of its own. It reads them, watches them for a while, and
/// reads them again, so that a watch which has fallen silent hides nothing for long.
class Mirror {
 public:
  /// By key. A deleted one has no entry.
  using Changes = std::map<std::string, std::optional<Etcd::Entry>>;

  /// It rings `bell` when there are changes.
  Mirror(const Etcd& etcd, std::vector<Etcd::Keys> ranges, std::chrono::nanoseconds reread,
         Bell& bell);

  /// Since the last call. Nothing while it has not read the keys, or has failed to since.
  [[nodiscard]] std::optional<Changes> take();

 private:
  void run(const std::stop_token& stop);
  void adopt(Etcd::Snapshot snapshot);

  Etcd etcd_;
  std::vector<Etcd::Keys> ranges_;
  std::chrono::nanoseconds reread_;
  Bell& bell_;
  std::map<std::string, Etcd::Entry> entries_;

  std::mutex mutex_;
  Changes changes_;
  bool current_ = false;

  std::jthread thread_;
};

}  // namespace fanwire::cascade
