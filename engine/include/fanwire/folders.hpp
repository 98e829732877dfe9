// The folders in which streams are kept, for programs that assemble a host.
#pragma once

#include "fanwire/types.hpp"

namespace fanwire {

/// Creates a folder and any missing parents, as the engine does: closed to other users, and to the
/// group unless the parent is set-group-ID. False if it was there. Throws Error.
bool create_folder(const std::filesystem::path& path);

/// Make one before opening a stream, so that a start that fails leaves no new stream behind.
class TentativeStream {
 public:
  /// Throws Error if the name is bad.
  TentativeStream(std::string_view stream, std::filesystem::path dir);
  TentativeStream(const TentativeStream&) = delete;
  TentativeStream& operator=(const TentativeStream&) = delete;
  /// Deletes the stream if it is new, was not kept, holds no message and is not hosted.
  ~TentativeStream();

  void keep() noexcept { is_new_ = false; }

 private:
  std::string stream_;
  std::filesystem::path dir_;
  bool is_new_;
};

}  // namespace fanwire
