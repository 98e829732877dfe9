#pragma once

#include <fmt/core.h>

#include <cerrno>

#include "fanwire/types.hpp"

namespace fanwire::base {

/// A failed system call. The text ends with the cause, and names the limit if one was reached.
class SystemError : public Error {
 public:
  SystemError(const std::string& what, int code);
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws SystemError for `errno`.
template <class... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  throw SystemError(fmt::format(format, std::forward<Args>(args)...), code);
}

}  // namespace fanwire::base
