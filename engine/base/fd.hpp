#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

#include "fanwire/types.hpp"

namespace fanwire::base {

/// What a read does about bytes that are not in the page cache.
enum class Disk : std::uint8_t { wait, avoid };
/// What Disk::avoid throws instead of waiting.
struct NotInMemory {};

/// Owns a descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) noexcept : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  /// Takes the result of the call that makes `what`, and throws if it failed.
  static Fd or_throw(int fd, std::string_view what);

  [[nodiscard]] int get() const noexcept { return fd_; }
  /// For when something else has taken it over.
  void release() noexcept { fd_ = -1; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::string read_all() const;
  /// False unless all of `into` could be filled.
  [[nodiscard]] bool read_at(std::size_t offset, std::span<std::byte> into,
                             Disk disk = Disk::wait) const;
  /// Takes `flock`, waiting a second at most. False if another has it. `what` names the file.
  [[nodiscard]] bool lock(std::string_view what) const;
  /// Whether another open file has that lock.
  [[nodiscard]] bool locked_by_another() const noexcept;
  [[nodiscard]] bool deleted() const noexcept;
  /// `what` names the file if it fails.
  void write_at(std::size_t offset, Bytes bytes, std::string_view what) const;

 private:
  int fd_ = -1;
};

/// The bytes of a plain struct.
template <class T>
[[nodiscard]] Bytes bytes_of(const T& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace fanwire::base
