#include "client/remote_cursors.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "fanwire/remote_cursors.hpp"

namespace fanwire {
namespace {

// No stream's name starts with a dot.
std::filesystem::path folder_of(const std::filesystem::path& dir, std::string_view stream) {
  check_stream_name(stream);
  return dir / ".remote-cursors" / stream;
}

base::Fd open_folder(const std::filesystem::path& path) {
  base::Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder && errno != ENOENT) base::fail_errno("cannot open {}", path.string());
  return folder;
}

void make_folder(const std::filesystem::path& path) {
  if (open_folder(path)) return;
  make_folder(path.parent_path());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    base::fail_errno("cannot make {}, for a remote stream's cursors", path.string());
  }
  fsync(open_folder(path.parent_path()).get());
}

}  // namespace

base::Fd client::make_remote_cursors_folder(const std::filesystem::path& dir,
                                            std::string_view stream) {
  const std::filesystem::path path = std::filesystem::absolute(folder_of(dir, stream));
  make_folder(path);
  return open_folder(path);
}

std::vector<CursorInfo> list_remote_cursors(std::string_view stream,
                                            const std::filesystem::path& dir) {
  const std::filesystem::path path = folder_of(dir, stream);
  const base::Fd folder = open_folder(path);
  if (!folder) return {};
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    names.push_back(entry.path().filename());
  }
  return client::Cursor::list(folder, std::move(names), [](const auto&, const auto&) {});
}

void delete_remote_cursor(std::string_view stream, std::string_view name,
                          const std::filesystem::path& dir) {
  client::Cursor::remove(open_folder(folder_of(dir, stream)), stream, name);
}

}  // namespace fanwire
