#include "base/error.hpp"

#include <system_error>

namespace fanwire::base {
namespace {

std::string_view advice(int code) {
  switch (code) {
    case EMFILE:
      return " (the descriptor limit is reached; raise it with ulimit -n)";
    case ENOMEM:
      return " (memory, the address space of ulimit -v or the mapping limit vm.max_map_count is "
             "used up)";
    case ENOSPC:
      return " (the disk is full)";
    default:
      return "";
  }
}

}  // namespace

SystemError::SystemError(const std::string& what, int code)
    : Error(fmt::format("{}: {}{}", what, std::generic_category().message(code), advice(code))),
      code_(code) {}

}  // namespace fanwire::base
