// This program's own msync, fsync, fdatasync, renameat and unlinkat, which the engine then calls.
#pragma once

#include <functional>

#include "fanwire/types.hpp"

namespace fanwire::testing {

struct DiskCall {
  enum class Kind : std::uint8_t { flush_mapped, flush_descriptor, change_name };
  Kind kind = Kind::change_name;
  int descriptor = -1;
  Bytes mapped = {};
  std::function<int()> perform = {};  ///< The real call.
};

/// Every such call goes to this, if it is set. Set it before the process has threads.
extern std::function<int(const DiskCall&)> disk_call_handler;

/// From now on, `visit` is also called just before and just after each call, on its thread.
void around_disk_calls(const std::function<void()>& visit);

}  // namespace fanwire::testing
