#pragma once

#include "base/fd.hpp"
#include "cascade/data_plane.hpp"

namespace fanwire::cascade {

/// Stands before a relay's data plane, and sees to it that the relay deletes all the journals that
/// it made, even after a crash, and no others. It marks each stream's folder as the pool's.
class PoolFolder final : public DataPlane {
 public:
  /// Deletes what an earlier relay left. Throws Error if another relay is using `dir`.
  PoolFolder(const std::filesystem::path& dir, DataPlane& plane, const Log& log);

  /// Throws Error if `dir` has a stream of that name which is not the pool's.
  void carry(const std::string& stream, const std::vector<Address>& upstreams) override;
  void drop(const std::string& stream) override;

  void repoint(const std::string& stream, const std::vector<Address>& upstreams,
               bool move) override {
    plane_.repoint(stream, upstreams, move);
  }
  void move_subscribers(const std::string& stream, const std::vector<Address>& to) override {
    plane_.move_subscribers(stream, to);
  }
  [[nodiscard]] Figures figures(const std::string& stream) override {
    return plane_.figures(stream);
  }
  void set_counter(const std::string& stream, std::string_view name, std::uint64_t value) override {
    plane_.set_counter(stream, name, value);
  }

 private:
  std::filesystem::path dir_;
  DataPlane& plane_;
  base::Fd lock_;
};

}  // namespace fanwire::cascade
