#pragma once

#include <fmt/core.h>

#include <cerrno>

#include "fanwire/detail/system_error.hpp"

namespace fanwire::base {

using detail::SystemError;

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
