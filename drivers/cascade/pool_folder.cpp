#include "cascade/pool_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "fanwire/engine.hpp"
#include "fanwire/folders.hpp"

namespace fanwire::cascade {
namespace {

namespace fs = std::filesystem;

constexpr const char* mark_file = "pooled";
constexpr const char* replica_file = "replica";  // The journal's own mark; see docs/journal.md.

base::Fd open_file(const fs::path& path) {
  base::Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) base::fail_errno("cannot write in {}", path.parent_path().string());
  return file;
}

fs::path created(const fs::path& dir) {
  create_folder(dir);
  return dir;
}

bool is_marked(const fs::path& folder) { return access((folder / mark_file).c_str(), F_OK) == 0; }

bool remove_if_marked(const fs::path& folder) {
  if (!is_marked(folder)) return false;
  std::error_code error;
  // With a dot, it is one that the engine had begun to delete.
  if (const std::string name = folder.filename(); !name.starts_with('.')) {
    // An origin may have been started on a folder that a relay left empty.
    if (has_stream(name, folder.parent_path()) && !fs::exists(folder / replica_file, error)) {
      fs::remove(folder / mark_file, error);
      return false;
    }
    delete_stream(name, folder.parent_path());  // It refuses if someone hosts it.
  }
  fs::remove_all(folder, error);
  if (error) throw base::SystemError("cannot remove " + folder.string(), error.value());
  return true;
}

}  // namespace

PoolFolder::PoolFolder(const fs::path& dir, DataPlane& plane, const Log& log)
    : dir_(created(dir)), plane_(plane), lock_(open_file(dir / ".relay")) {
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw Error(fmt::format("another relay keeps its journals in {}; give each its own --dir",
                            dir.string()));
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(dir_)) {
    try {
      if (!remove_if_marked(entry.path())) continue;
      log(fmt::format("removed {}, which an earlier relay left", entry.path().string()));
    } catch (const Error& error) {
      log(error.what());
    }
  }
}

void PoolFolder::carry(const std::string& stream, const std::vector<Address>& upstreams) {
  const fs::path folder = dir_ / stream;
  remove_if_marked(folder);
  if (!create_folder(folder)) {
    throw Error(fmt::format("{} exists and is not the pool's; give the relay its own --dir",
                            folder.string()));
  }
  open_file(folder / mark_file);
  plane_.carry(stream, upstreams);
}

void PoolFolder::drop(const std::string& stream) {
  plane_.drop(stream);
  remove_if_marked(dir_ / stream);
}

}  // namespace fanwire::cascade
