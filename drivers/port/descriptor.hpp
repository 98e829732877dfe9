#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "fanwire/types.hpp"

namespace fanwire::port {

/// Throws Error with `action`, as in "cannot open F", and what errno says.
[[noreturn]] inline void throw_errno(const std::string& action, int error = errno) {
  throw Error(action + ": " + std::generic_category().message(error));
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
