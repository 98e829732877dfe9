#pragma once

#include <map>
#include <mutex>

#include "cascade/data_plane.hpp"

namespace fanwire::cascade {

/// Its replicas connect at once, and its subscribers never move. Thread-safe.
class FakePlane final : public DataPlane {
 public:
  void carry(const std::string& stream, const std::vector<Address>& upstreams) override {
    set(stream, {.stream_id = 1, .flowing = true, .upstream = upstreams.front()});
  }
  void repoint(const std::string& stream, const std::vector<Address>& upstreams,
               bool move) override {
    if (move) carry(stream, upstreams);
  }
  void drop(const std::string& stream) override {
    const std::lock_guard lock(mutex_);
    streams_.erase(stream);
    ++drops_;
  }
  void move_subscribers(const std::string&, const std::vector<Address>&) override {}
  Figures figures(const std::string& stream) override {
    const std::lock_guard lock(mutex_);
    const Figures* figures = find_in(streams_, stream);
    return figures != nullptr ? *figures : Figures();
  }
  void set_counter(const std::string&, std::string_view, std::uint64_t) override {}

  void set(const std::string& stream, const Figures& figures) {
    const std::lock_guard lock(mutex_);
    streams_[stream] = figures;
  }
  int drops() {
    const std::lock_guard lock(mutex_);
    return drops_;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Figures> streams_;
  int drops_ = 0;
};

}  // namespace fanwire::cascade
