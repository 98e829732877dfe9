#include "journal/directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <thread>

#include "base/error.hpp"
#include "base/random.hpp"

namespace fanwire::journal {
namespace {

constexpr const char* signature_file = "stream";

}  // namespace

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
    base::fail("there is no stream '{}' in {}", stream, root.c_str());
  }
  return directory;
}

Directory Directory::host(const std::filesystem::path& root, std::string_view stream) {
  Directory directory(root, stream);
  const char* path = directory.path_.c_str();
  std::error_code error;
  std::filesystem::create_directories(root, error);
  if (error) throw base::SystemError("cannot create " + root.string(), error.value());
  // The folder's mode alone keeps other users out, so that one chmod can let a group in.
  if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST) base::fail_errno("cannot create {}", path);
  directory.fd_ = base::Fd::or_throw(::open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
  directory.lock();
  if (!directory.read_signature()) {
    if (!directory.segments().empty()) {
      base::fail("{} holds segments, but its file '{}' is missing", path, signature_file);
    }
    directory.stream_id_ = base::random_id();
    directory.replace_file(signature_file,
                           base::bytes_of(Signature{.stream_id = directory.stream_id_}));
  }
  return directory;
}

void Directory::lock() const {
  // A killed engine holds the lock until the kernel has taken its process apart.
  constexpr int attempts = 100;
  for (int attempt = 1; flock(fd_.get(), LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK) base::fail_errno("cannot lock {}", path_.c_str());
    if (attempt == attempts) {
      base::fail("another engine already hosts the stream '{}' ({})", stream_, path_.c_str());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool Directory::read_signature() {
  const base::Fd file = open_file(signature_file, O_RDONLY);
  if (!file) return false;
  Signature signature;
  if (read(file.get(), &signature, sizeof(signature)) != sizeof(signature) ||
      signature.magic != Signature::expected_magic) {
    base::fail("{} is damaged, or is not a fanwire stream's", path_of(signature_file));
  }
  if (signature.version != format_version) {
    base::fail("the journal in {} has format version {}, and this fanwire reads only version {}",
               path_.c_str(), signature.version, format_version);
  }
  stream_id_ = signature.stream_id;
  return true;
}

bool Directory::deleted() const noexcept {
  struct stat status {};
  return fstat(fd_.get(), &status) == 0 && status.st_nlink == 0;
}

std::string Directory::segment_name(SegmentNumber number) {
  return fmt::format("{:010}.segment", number);
}

bool Directory::hosted() const {
  return flock(open_file(".", O_RDONLY).get(), LOCK_SH | LOCK_NB) != 0;
}

bool Directory::has_segment(SegmentNumber number) const {
  return faccessat(fd_.get(), segment_name(number).c_str(), F_OK, 0) == 0;
}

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

std::vector<SegmentNumber> Directory::segments() const {
  std::vector<SegmentNumber> numbers;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(fmt::format("/proc/self/fd/{}", fd_.get()), error)) {
    const std::string name = entry.path().filename();
    SegmentNumber number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (number != 0 && name == segment_name(number)) numbers.push_back(number);
  }
  if (error) throw base::SystemError("cannot list " + path_.string(), error.value());
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

base::Fd Directory::open_file(const std::string& name, int flags) const {
  base::Fd file(openat(fd_.get(), name.c_str(), flags | O_CLOEXEC, DEFFILEMODE));
  if (!file && (errno != ENOENT || (flags & O_CREAT) != 0)) {
    base::fail_errno("cannot open {}", path_of(name));
  }
  return file;
}

void Directory::replace_file(const std::string& name, Bytes content) const {
  const std::string draft = name + ".new";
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
