#include "base/fd.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <thread>

#include "base/error.hpp"

namespace fanwire::base {

Fd Fd::or_throw(int fd, std::string_view what) {
  if (fd < 0) fail_errno("cannot open {}", what);
  return Fd(fd);
}

std::size_t Fd::size() const {
  struct stat status {};
  if (fstat(fd_, &status) != 0) fail_errno("cannot read a file's size");
  return static_cast<std::size_t>(status.st_size);
}

std::string Fd::read_all() const {
  std::string content(size(), '\0');
  std::size_t done = 0;
  while (done < content.size()) {
    const ssize_t got = pread(fd_, &content[done], content.size() - done, static_cast<off_t>(done));
    if (got < 0) fail_errno("cannot read a file");
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  content.resize(done);
  return content;
}

bool Fd::read_at(std::size_t offset, std::span<std::byte> into, Disk disk) const {
  while (!into.empty()) {
    const iovec part{into.data(), into.size()};
    const ssize_t got =
        preadv2(fd_, &part, 1, static_cast<off_t>(offset), disk == Disk::avoid ? RWF_NOWAIT : 0);
    if (got < 0 && disk == Disk::avoid) {
      if (errno == EAGAIN) throw NotInMemory{};
      disk = Disk::wait;  // tmpfs, which has no disk, does not know the flag.
      continue;
    }
    if (got <= 0) return false;
    offset += static_cast<std::size_t>(got);
    into = into.subspan(static_cast<std::size_t>(got));
  }
  return true;
}

bool Fd::lock(std::string_view what) const {
  // A killed process holds its lock until the kernel has taken it apart.
  constexpr int attempts = 100;
  for (int attempt = 1; flock(fd_, LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK) fail_errno("cannot lock {}", what);
    if (attempt == attempts) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

bool Fd::locked_by_another() const noexcept {
  if (flock(fd_, LOCK_SH | LOCK_NB) != 0) return true;
  flock(fd_, LOCK_UN);
  return false;
}

bool Fd::deleted() const noexcept {
  struct stat status {};
  return fstat(fd_, &status) == 0 && status.st_nlink == 0;
}

void Fd::write_at(std::size_t offset, Bytes bytes, std::string_view what) const {
  while (!bytes.empty()) {
    const ssize_t put = pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0) fail_errno("cannot write {}", what);
    offset += static_cast<std::size_t>(put);
    bytes = bytes.subspan(static_cast<std::size_t>(put));
  }
}

}  // namespace fanwire::base
