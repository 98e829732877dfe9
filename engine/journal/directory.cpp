#include "journal/directory.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "base/error.hpp"
#include "base/random.hpp"
#include "fanwire/folders.hpp"

namespace fanwire::journal {
namespace {

constexpr const char* signature_file = "stream";

/// Any of them may be new. One that this user cannot read is not.
void flush_ancestors(const std::filesystem::path& folder) {
  for (auto path = std::filesystem::absolute(folder); path.has_relative_path();) {
    path = path.parent_path();
    if (const base::Fd parent{::open(path.c_str(), O_RDONLY | O_CLOEXEC)}) fsync(parent.get());
  }
}

std::string cut_name(SegmentNumber number, std::uint32_t offset) {
  return fmt::format("{}-{}-{}.cut", Directory::segment_name(number), offset, std::time(nullptr));
}

}  // namespace

bool is_for_group(const std::filesystem::path& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0;
}

Directory::Directory(const std::filesystem::path& root, std::string_view stream)
    : stream_(stream), path_(root / stream) {
  check_stream_name(stream);
}

Directory Directory::open(const std::filesystem::path& root, std::string_view stream) {
  Directory directory(root, stream);
  directory.fd_ = base::Fd(::open(directory.path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory.fd_ && errno != ENOENT)
    base::fail_errno("cannot open {}", directory.path_.c_str());
  if (!directory.fd_ || !directory.read_signature()) {
    std::error_code unreadable;
    const bool is_one_too_deep =
        std::filesystem::is_regular_file(root / signature_file, unreadable);
    base::fail("there is no stream '{}' in {}{}", stream, root.c_str(),
               is_one_too_deep ? ", which is a stream's own folder; give the one above it" : "");
  }
  return directory;
}

Directory Directory::host(const std::filesystem::path& root, std::string_view stream) {
  Directory directory(root, stream);
  create_folder(directory.path_);
  directory.open_folder();
  directory.lock();
  if (!directory.read_signature()) directory.sign(base::random_id(), false);
  if (directory.is_replica_) {
    base::fail(
        "the stream '{}' ({}) is a relay's copy, which only its upstream may add to: serve it with "
        "--upstream, or use another name or --dir",
        stream, directory.path_.c_str());
  }
  return directory;
}

Directory Directory::host_replica(const std::filesystem::path& root, std::string_view stream,
                                  std::optional<std::uint64_t> stream_id) {
  Directory directory = stream_id ? Directory(root, stream) : open(root, stream);
  if (stream_id) {
    create_folder(directory.path_);
    directory.open_folder();
  }
  directory.lock();
  const bool is_signed = directory.read_signature();
  if (is_signed && !directory.is_replica_) {
    base::fail(
        "the stream '{}' ({}) is an origin's, and cannot become a relay's copy: use another --dir, "
        "or remove it",
        stream, directory.path_.c_str());
  }
  if (stream_id && (!is_signed || directory.is_blank())) directory.sign(*stream_id, true);
  if (!stream_id && directory.is_blank()) {
    base::fail("there is no stream '{}' in {}", stream, root.c_str());
  }
  return directory;
}

bool Directory::holds(const std::filesystem::path& root, std::string_view stream) {
  const Directory unopened(root, stream);
  std::error_code error;
  if (!std::filesystem::exists(unopened.path_ / signature_file, error) && !error) return false;
  const Directory directory = open(root, stream);
  return !directory.is_replica_ || !directory.is_blank();
}

void Directory::erase(const std::filesystem::path& root, std::string_view stream) {
  if (!holds(root, stream)) return;
  const Directory directory = open(root, stream);
  directory.lock();
  directory.remove_folder();
}

void Directory::erase_if_unused(const std::filesystem::path& root, std::string_view stream) {
  Directory directory(root, stream);
  // An empty one takes no descriptor to remove, and those may be what ran out.
  if (rmdir(directory.path_.c_str()) == 0 || errno == ENOENT) return;
  directory.open_folder();
  if (directory.hosted()) return;
  directory.lock();
  if (!directory.has_had_messages()) directory.remove_folder();
}

bool Directory::has_had_messages() const {
  for (const SegmentNumber number : segments()) {
    const base::Fd file = open_file(segment_name(number), O_RDONLY);
    SegmentHeader header{};
    if (!file.read_at(0, std::as_writable_bytes(std::span(&header, 1))) ||
        header.first_sequence > 1) {
      return true;
    }
    Record record{};
    for (std::size_t at = first_record_offset;
         file.read_at(at, std::as_writable_bytes(std::span(&record, 1))) && record.head != 0;
         at += record.stride()) {
      if (record.kind() == RecordKind::message) return true;
    }
  }
  return false;
}

void Directory::remove_folder() const {
  // All at once, under a name that no stream can have, so that a kill leaves no half of one.
  const std::filesystem::path doomed = path_.parent_path() / fmt::format(".{}.deleted", stream_);
  std::error_code error;
  std::filesystem::remove_all(doomed, error);
  std::filesystem::rename(path_, doomed, error);
  if (!error) std::filesystem::remove_all(doomed, error);
  if (error) throw base::SystemError("cannot delete " + path_.string(), error.value());
}

void Directory::open_folder() {
  const char* path = path_.c_str();
  fd_ = base::Fd::or_throw(::open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
}

mode_t Directory::group_bits() const noexcept {
  struct stat status {};
  return fstat(fd_.get(), &status) == 0 && (status.st_mode & S_ISGID) != 0 ? S_IRWXG : 0;
}

void Directory::lock() const {
  if (!fd_.lock(path_.c_str())) {
    base::fail("another engine already hosts the stream '{}' ({})", stream_, path_.c_str());
  }
}

// The signature last, as it is what makes the folder a stream.
void Directory::sign(std::uint64_t stream_id, bool as_replica) {
  if (!segments().empty()) {
    base::fail("{} holds segments, but its file '{}' is missing", path_.c_str(), signature_file);
  }
  flush_ancestors(path_);
  stream_id_ = stream_id;
  is_replica_ = as_replica;
  if (as_replica) {
    replace_file(replica_file, {});
  } else {
    remove_file(replica_file);
  }
  replace_file(signature_file, base::bytes_of(Signature{.stream_id = stream_id}));
}

bool Directory::is_blank() const { return !has_file(checkpoint_file) && segments().empty(); }

void Directory::refuse_version(std::uint32_t version) const {
  if (version == format_version) return;
  base::fail("the journal in {} has format version {}, and this fanwire reads only version {}",
             path_.c_str(), version, format_version);
}

// One flipped bit is damage, which costs only that segment. So it takes a sound checksum, or the
// same version at both ends, to be believed.
void Directory::check_segment_versions() const {
  const std::vector<SegmentNumber> numbers = segments();
  if (numbers.empty()) return;
  std::array<SegmentHeader, 2> ends{};
  for (std::size_t i = 0; i < ends.size(); ++i) {
    SegmentHeader& header = ends[i];
    const base::Fd file =
        open_file(segment_name(i == 0 ? numbers.front() : numbers.back()), O_RDONLY);
    if (!file || !file.read_at(0, std::as_writable_bytes(std::span(&header, 1))) ||
        header.signature.magic != Signature::expected_magic ||
        header.signature.stream_id != stream_id_) {
      header.signature = {};
    } else if (header.crc == header.expected_crc()) {
      refuse_version(header.signature.version);
    }
  }
  if (ends[0].signature.version == ends[1].signature.version)
    refuse_version(ends[0].signature.version);
}

bool Directory::read_signature() {
  const base::Fd file = open_file(signature_file, O_RDONLY);
  if (!file) return false;
  Signature signature;
  if (read(file.get(), &signature, sizeof(signature)) != sizeof(signature) ||
      signature.magic != Signature::expected_magic) {
    base::fail("{} is damaged, or is not a fanwire stream's", path_of(signature_file));
  }
  refuse_version(signature.version);
  stream_id_ = signature.stream_id;
  is_replica_ = has_file(replica_file);
  return true;
}

std::string Directory::segment_name(SegmentNumber number) {
  return fmt::format("{:010}.segment", number);
}

std::string Directory::index_name(SegmentNumber number) {
  return fmt::format("{:010}.index", number);
}

bool Directory::hosted() const { return open_file(".", O_RDONLY).locked_by_another(); }

std::optional<SegmentHeader> Directory::read_header(SegmentNumber number, base::Disk disk) const {
  const base::Fd file = open_file(segment_name(number), O_RDONLY);
  SegmentHeader header{};
  const bool sound = file && file.read_at(0, std::as_writable_bytes(std::span(&header, 1)), disk) &&
                     header.signature == signature_of(number) && header.first_sequence != 0 &&
                     header.crc == header.expected_crc();
  return sound ? std::optional(header) : std::nullopt;
}

TimeNs Directory::modified(SegmentNumber number) const {
  struct stat status {};
  if (fstatat(fd_.get(), segment_name(number).c_str(), &status, 0) != 0) return 0;
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

void Directory::make_cursors_folder() const {
  if (mkdirat(fd_.get(), cursors_folder, S_IRWXU | group_bits()) == 0) flush(fd_);
}

void Directory::let_group_write(const std::string& name) const {
  struct stat status {};
  if (group_bits() == 0 || fstatat(fd_.get(), name.c_str(), &status, 0) != 0) return;
  const bool is_folder = S_ISDIR(status.st_mode);
  const mode_t wanted = is_folder ? S_IRWXG : S_IWGRP;
  if ((status.st_mode & wanted) == wanted) return;
  const mode_t mode = (status.st_mode & ACCESSPERMS) | wanted | (is_folder ? S_ISGID : 0);
  if (fchmodat(fd_.get(), name.c_str(), mode, 0) != 0) {
    base::fail_errno("cannot open {} to its group", path_of(name));
  }
}

void Directory::remove_segment(SegmentNumber number) const {
  remove_file(index_name(number));
  remove_file(segment_name(number));
}

void Directory::remove_indexes_from(SegmentNumber number) const {
  for (const std::string& name : list()) {
    if (name.ends_with(".index") && name >= index_name(number)) remove_file(name);
  }
}

std::string Directory::set_aside(SegmentNumber number) const {
  const std::string name = cut_name(number, 0);
  rename_file(segment_name(number), name);
  return path_of(name);
}

std::string Directory::set_aside_from(SegmentNumber number, std::uint32_t offset,
                                      Bytes segment) const {
  const std::size_t end = std::max<std::size_t>(end_of_content(number), offset);
  const std::string name = cut_name(number, offset);
  replace_file(name, segment.subspan(offset, end - offset));
  return path_of(name);
}

bool Directory::has_file(const std::string& name) const {
  return faccessat(fd_.get(), name.c_str(), F_OK, 0) == 0;
}

bool Directory::has_segment(SegmentNumber number) const { return has_file(segment_name(number)); }

std::size_t Directory::end_of_content(SegmentNumber number) const {
  const base::Fd file = open_file(segment_name(number), O_RDONLY);
  const std::string zeros(std::size_t{64} << 10, '\0');
  std::string chunk = zeros;
  for (std::size_t end = file ? file.size() : 0; end > 0;) {
    const std::size_t size = std::min(end, chunk.size());
    end -= size;
    if (pread(file.get(), chunk.data(), size, static_cast<off_t>(end)) < 0) {
      base::fail_errno("cannot read {}", path_of(segment_name(number)));
    }
    if (chunk != zeros) return end + chunk.find_last_not_of('\0') + 1;
  }
  return 0;
}

std::vector<std::string> Directory::list(std::string_view folder) const {
  std::vector<std::string> names;
  base::Fd opened = open_file(std::string(folder), O_RDONLY | O_DIRECTORY);
  if (!opened) return names;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(opened.get()), closedir);
  if (!entries) base::fail_errno("cannot list {}", path_of(folder));
  opened.release();
  const auto next = [&] {
    errno = 0;
    return readdir(entries.get());
  };
  while (const dirent* entry = next()) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) base::fail_errno("cannot list {}", path_of(folder));
  return names;
}

std::filesystem::space_info Directory::space() const {
  constexpr auto unknown = std::numeric_limits<std::uintmax_t>::max();
  struct statvfs disk {};
  if (fstatvfs(fd_.get(), &disk) != 0) return {unknown, unknown, unknown};
  return {disk.f_blocks * disk.f_frsize, disk.f_bfree * disk.f_frsize,
          disk.f_bavail * disk.f_frsize};
}

std::vector<SegmentNumber> Directory::segments() const {
  std::vector<SegmentNumber> numbers;
  for (const std::string& name : list()) {
    SegmentNumber number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (number != 0 && name == segment_name(number)) numbers.push_back(number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

base::Fd Directory::open_file(const std::string& name, int flags) const {
  // The folder's mode is no guard if somebody else made it, as for a container's volume.
  const mode_t mode = (flags & O_CREAT) == 0 ? 0 : S_IRUSR | S_IWUSR | (group_bits() & S_IRGRP);
  base::Fd file(openat(fd_.get(), name.c_str(), flags | O_CLOEXEC, mode));
  if (!file && (errno != ENOENT || (flags & O_CREAT) != 0)) {
    base::fail_errno("cannot open {}", path_of(name));
  }
  return file;
}

void Directory::replace_file(const std::string& name, Bytes content) const {
  const std::string draft = name + std::string(draft_suffix);
  const base::Fd file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  file.write_at(0, content, path_of(name));
  flush(file);
  rename_file(draft, name);
  flush(fd_);
}

void Directory::rename_file(const std::string& from, const std::string& to) const {
  if (renameat(fd_.get(), from.c_str(), fd_.get(), to.c_str()) != 0) {
    base::fail_errno("cannot rename {}", path_of(from));
  }
}

void Directory::remove_file(const std::string& name) const noexcept {
  unlinkat(fd_.get(), name.c_str(), 0);
}

void Directory::flush(const base::Fd& file) const {
  if (fdatasync(file.get()) != 0) base::fail_errno("cannot flush to {}", path_.c_str());
}

}  // namespace fanwire::journal
