// Owners of what the system lends to a round.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace fanwire::bench {

[[noreturn]] inline void throw_errno(std::string_view action) {
  base::fail_errno("cannot {}", action);
}

/// Passes a system call's result on, unless it is a failure.
template <class Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw_errno(action);
  return result;
}

inline void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t while_equal) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAIT, while_equal, nullptr);
}

inline void futex_wake(const std::atomic<std::uint32_t>& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

class File {
 public:
  explicit File(int descriptor) noexcept : fd_(descriptor) {}
  File(const std::filesystem::path& path, int flags)
      : File(checked(open(path.c_str(), flags | O_CLOEXEC, 0600), "open " + path.string())) {}

  [[nodiscard]] int descriptor() const noexcept { return fd_.get(); }

  void write(Bytes bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = checked(::write(descriptor(), bytes.data(), bytes.size()), "write");
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
  }
  void flush() const { checked(fdatasync(descriptor()), "flush a file"); }

 private:
  base::Fd fd_;
};

/// A value that processes forked later share.
template <class Value>
class Shared {
  static_assert(std::is_trivially_destructible_v<Value>);

 public:
  Shared() {
    void* const memory =
        mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw_errno("map shared memory");
    value_ = new (memory) Value();
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { munmap(value_, sizeof(Value)); }

  Value& operator*() const noexcept { return *value_; }
  Value* operator->() const noexcept { return value_; }

 private:
  Value* value_;
};

}  // namespace fanwire::bench
