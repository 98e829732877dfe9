#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>

#include "fanwire/detail/system_error.hpp"

namespace fanwire::port {

/// Throws Error with `action`, as in "cannot open F", and what errno says.
[[noreturn]] inline void throw_errno(const std::string& action, int error = errno) {
  throw fanwire::detail::SystemError(action, error);
}

/// Owns a file descriptor.
class Descriptor {
 public:
  /// Takes what a system call returned, and calls throw_errno if that failed.
  Descriptor(int number, const std::string& action) : number_(number) {
    if (number < 0) throw_errno(action);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_;
};

}  // namespace fanwire::port
