#include "base/fd.hpp"

#include <sys/stat.h>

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

void Fd::write_at(std::size_t offset, Bytes bytes, std::string_view what) const {
  while (!bytes.empty()) {
    const ssize_t put = pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0) fail_errno("cannot write {}", what);
    offset += static_cast<std::size_t>(put);
    bytes = bytes.subspan(static_cast<std::size_t>(put));
  }
}

}  // namespace fanwire::base
