#include "fanwire/folders.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "journal/directory.hpp"

namespace fanwire {

bool create_folder(const std::filesystem::path& path) {
  std::error_code unreadable;  // mkdir will name the cause.
  if (std::filesystem::is_directory(path, unreadable)) return false;
  const std::filesystem::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (parent != path) create_folder(parent);
  const mode_t for_group = journal::is_for_group(parent) ? S_IRGRP | S_IXGRP : 0;
  if (mkdir(path.c_str(), S_IRWXU | for_group) == 0) return true;
  const int error = errno;
  if (std::filesystem::is_directory(path, unreadable)) return false;
  throw base::SystemError("cannot create " + path.string(), error == EEXIST ? ENOTDIR : error);
}

TentativeStream::TentativeStream(std::string_view stream, std::filesystem::path dir)
    : stream_(stream), dir_(std::move(dir)) {
  check_stream_name(stream);
  std::error_code unreadable;
  is_new_ = !std::filesystem::exists(dir_ / stream_, unreadable) && !unreadable;
}

TentativeStream::~TentativeStream() {
  try {
    if (is_new_) journal::Directory::erase_if_unused(dir_, stream_);
  } catch (const std::exception&) {
    return;  // What ended the start is the error to report, and an empty stream does no harm.
  }
}

}  // namespace fanwire
