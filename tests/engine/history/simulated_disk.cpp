#include <sys/stat.h>

#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "engine/history/disk.hpp"
#include "engine/history/stored.hpp"

namespace fanwire::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t sector_bytes = 512;
constexpr std::size_t page_bytes = 4096;
constexpr std::uint64_t a_folder = 0;

/// The inode that each path stands for.
using Names = std::map<fs::path, std::uint64_t>;

void empty(const fs::path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) fs::remove_all(entry.path());
}

/// Each line of the log has the folder that was flushed, if any, and then all names at that moment.
Names surviving_names(const fs::path& log, const fs::path& root, Random& random) {
  std::vector<Names> moments;
  std::map<fs::path, std::size_t> flushed_at;
  std::set<fs::path> ever;
  std::ifstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with(';')) continue;  // The process was killed as it wrote.
    std::istringstream words(line);
    fs::path path;
    words >> path;
    flushed_at[path] = moments.size();
    Names& names = moments.emplace_back();
    for (std::uint64_t inode = 0; words >> path >> inode; ever.insert(path)) names[path] = inode;
  }

  const bool in_order = random.one_in(2);
  const std::size_t lost = random.one_in(3) ? 0 : random.below(moments.size());
  Names survivors{{root, a_folder}};
  for (const fs::path& path : ever) {
    const std::size_t unflushed = moments.size() - 1 - flushed_at[path.parent_path()];
    const Names& names = moments.rbegin()[static_cast<std::ptrdiff_t>(
        in_order ? std::min(lost, unflushed) : random.below(unflushed + 1))];
    if (names.contains(path) && survivors.contains(path.parent_path())) {
      survivors[path] = names.at(path);
    }
  }
  return survivors;
}

}  // namespace

SimulatedDisk::SimulatedDisk(const fs::path& root, Ignores ignores)
    : root_(fs::canonical(root)), ignores_(ignores) {
  begin_afresh();
}

fs::path SimulatedDisk::live(std::uint64_t inode) const {
  return notes_.path() / std::to_string(inode);
}

fs::path SimulatedDisk::flushed(std::uint64_t inode) const { return live(inode) += ".flushed"; }

void SimulatedDisk::attach() {
  disk_call_handler = [this](const DiskCall& call) {
    {
      const std::scoped_lock lock(mutex_);
      note_names();
      if (call.kind == DiskCall::Kind::change_name) return call.perform();
      if (call.kind == DiskCall::Kind::flush_descriptor) {
        flush_descriptor(call.descriptor);
      } else if (ignores_ != Ignores::mapped_ranges) {
        flush_mapped(call.mapped);
      }
    }
    // What other threads write while a flush is under way is no part of it.
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    return 0;
  };
}

void SimulatedDisk::write_back(const std::byte* mapped) {
  const std::scoped_lock lock(mutex_);
  note_names();
  flush_mapped({mapped - reinterpret_cast<std::uintptr_t>(mapped) % page_bytes, page_bytes});
}

void SimulatedDisk::flush_mapped(Bytes range) const {
  const auto from = reinterpret_cast<std::uintptr_t>(range.data());
  const std::uintptr_t to = from + (range.size() + page_bytes - 1) / page_bytes * page_bytes;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::size_t offset = 0;
    std::uint64_t inode = 0;
    std::sscanf(line.c_str(), "%lx-%lx %*s %lx %*s %lu", &begin, &end, &offset, &inode);
    const std::uintptr_t start = std::max(begin, from);
    if (start < std::min(end, to))
      flush_file(inode, offset + start - begin, std::min(end, to) - start);
  }
}

void SimulatedDisk::flush_descriptor(int descriptor) const {
  struct stat status {};
  fstat(descriptor, &status);
  if (!S_ISDIR(status.st_mode)) {
    if (ignores_ != Ignores::files) flush_file(status.st_ino, 0, SIZE_MAX);
  } else if (ignores_ != Ignores::folders) {
    note_names(fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor)));
  }
}

void SimulatedDisk::flush_file(std::uint64_t inode, std::size_t offset, std::size_t size) const {
  if (!exists(live(inode))) return;
  const std::size_t file_size = fs::file_size(live(inode));
  std::string bytes(std::min(size, file_size - std::min(offset, file_size)), '\0');
  std::ifstream(live(inode))
      .seekg(static_cast<std::streamoff>(offset))
      .read(bytes.data(), std::ssize(bytes));
  overwrite(flushed(inode), offset, bytes);
  resize_file(flushed(inode), file_size);
}

void SimulatedDisk::note_names(const fs::path& flushed_folder) const {
  std::ostringstream line;
  line << '\n' << flushed_folder;
  for (const auto& entry : fs::recursive_directory_iterator(root_)) {
    struct stat status {};
    if (lstat(entry.path().c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode)) line << ' ' << entry.path() << ' ' << a_folder;
    if (!S_ISREG(status.st_mode)) continue;
    std::error_code known_already;
    create_hard_link(entry.path(), live(status.st_ino), known_already);
    line << ' ' << entry.path() << ' ' << status.st_ino;
  }
  std::ofstream(notes_.path() / "names", std::ios::app) << line.str() << " ;";
}

std::string SimulatedDisk::surviving_content(std::uint64_t inode, Random& random) const {
  std::string content = read_file(live(inode));
  std::string old = exists(flushed(inode)) ? read_file(flushed(inode)) : "";
  if (old == content) return content;
  content.resize(random.one_in(4) ? old.size() : content.size());
  old.resize(content.size());
  const std::size_t piece = random.pick(std::array{sector_bytes, page_bytes, 64 * page_bytes});
  const std::uint64_t lost_in_1000 = random.pick(std::array{0U, 2U, 30U, 500U, 970U, 1000U});
  for (std::size_t at = 0; at < content.size(); at += piece) {
    if (random.below(1000) < lost_in_1000) old.copy(&content[at], piece, at);
  }
  return content;
}

void SimulatedDisk::cut(Random& random) {
  note_names();
  const Names names = surviving_names(notes_.path() / "names", root_, random);
  empty(root_);
  for (const auto& [path, inode] : names) {
    if (inode == a_folder) {
      create_directory(path);
    } else {
      overwrite(path, 0, surviving_content(inode, random));
    }
  }
  begin_afresh();
}

void SimulatedDisk::begin_afresh() const {
  empty(notes_.path());
  note_names();
  for (const fs::path& file : files_in(notes_.path(), "")) {
    if (file.filename() != "names") copy_file(file, fs::path(file) += ".flushed");
  }
}

}  // namespace fanwire::testing
