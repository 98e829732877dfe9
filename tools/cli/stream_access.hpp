#pragma once

#include "fanwire/remote.hpp"
#include "fanwire/remote_cursors.hpp"
#include "fanwire/subscriber.hpp"

namespace fanwire::cli {

/// A stream that a command looks at, on this host or another. Each call throws Error.
struct StreamAccess {
  std::string name;
  std::filesystem::path dir;
  std::shared_ptr<Remote> remote = {};

  [[nodiscard]] static StreamAccess of(std::string_view stream, const SubscribeOptions& options) {
    return {std::string(stream), options.dir, options.remote};
  }

  [[nodiscard]] Range range() const {
    return remote ? read_range(name, *remote) : read_range(name, dir);
  }
  [[nodiscard]] auto notes() const {
    return remote ? read_notes(name, *remote) : read_notes(name, dir);
  }
  [[nodiscard]] StreamStat stat(Pins pins = Pins::count) const {
    return remote ? read_stat(name, *remote) : read_stat(name, dir, pins);
  }
  [[nodiscard]] std::optional<Position> source_position(Sequence next) const {
    return remote ? read_source_position(name, next, *remote)
                  : read_source_position(name, next, dir);
  }
  [[nodiscard]] std::vector<CursorInfo> cursors() const {
    return remote ? list_remote_cursors(name, dir) : list_cursors(name, dir);
  }
};

}  // namespace fanwire::cli
