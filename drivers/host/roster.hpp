// The streams that a host has open, for its threads. Replicas come and go.
#pragma once

#include <map>
#include <mutex>

#include "host/stream_ports.hpp"

namespace fanwire::host {

class Roster {
 public:
  void add(Stream& stream, const StreamPorts& ports) {
    const std::scoped_lock lock(mutex_);
    entries_.emplace(stream.name(), Entry{stream, ports});
  }
  /// Once this returns, no other thread uses the stream.
  void remove(const Stream& stream) {
    const std::scoped_lock lock(mutex_);
    entries_.erase(stream.name());
  }

  /// Calls `use(Stream&, const StreamPorts&)` for each.
  template <class Use>
  void for_each(const Use& use) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, entry] : entries_) use(entry.stream, entry.ports);
  }
  /// Calls `use(Stream&)`, if that stream is open.
  template <class Use>
  void with(const std::string& name, const Use& use) const {
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(name); found != entries_.end()) use(found->second.stream);
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    for_each([&](const Stream& stream, const StreamPorts&) { all.push_back(stream.name()); });
    return all;
  }

 private:
  struct Entry {
    Stream& stream;
    const StreamPorts& ports;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace fanwire::host
