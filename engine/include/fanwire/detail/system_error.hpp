#pragma once

#include "fanwire/types.hpp"

namespace fanwire::detail {

/// A failed system call. The text ends with the cause, and names the limit if one was reached.
class SystemError : public Error {
 public:
  SystemError(const std::string& what, int code);
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

}  // namespace fanwire::detail
